package wordpiece

import (
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/op/text/trie"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// Tokenize returns the pieces of each text.
func (m *Model) Tokenize(texts []string) (*Rows, error) {
	const usualBytesPerPiece = 4
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	rows, err := newRows(texts, size/usualBytesPerPiece)
	if err != nil {
		return nil, err
	}
	t := tokenizer{Model: m, pieces: rows.pieces}
	for i := 0; i < len(texts) && t.err == nil; i++ {
		t.text, t.firstPiece = texts[i], len(t.pieces)
		if m.splitsWords {
			t.tokenizeText()
		} else {
			t.tokenizeWord()
		}
		rows.pieces = t.pieces
		rows.endRow()
	}
	return rows, t.err
}

// A tokenizer is a Model at work on one word of a text. After an error it adds no more pieces.
type tokenizer struct {
	*Model
	text   string
	pieces []piece
	err    error

	// The word starts at text[wordStart], and its pieces at pieces[firstPiece]. They cover it up to text[settled], and
	// node stands for what has been read after that.
	wordStart, firstPiece, settled int
	node                           trie.Node
}

func (t *tokenizer) startWord(at int) {
	t.wordStart, t.settled, t.node = at, at, trie.Root
}

func (t *tokenizer) add(p piece) {
	if t.err == nil && len(t.pieces) == cap(t.pieces) {
		t.pieces, t.err = memory.Grow(t.pieces, 1)
	}
	if t.err == nil {
		t.pieces = append(t.pieces, p)
	}
}

func (t *tokenizer) addToken(next token) {
	start, end := t.settled, t.settled+next.size()
	if start == t.wordStart && next.isSuffix() {
		end += len(t.SuffixIndicator) // the word itself starts with the indicator
	}
	if end > len(t.text) {
		t.err = damaged("a piece is longer than the text that it matches")
	}
	t.add(piece{int32(start), int32(end), next.id(), style{start > t.wordStart, next.id() == t.unknownID}})
	t.settled = end
}

// giveUp replaces the word's pieces with the unknown token.
func (t *tokenizer) giveUp(wordEnd int) {
	t.pieces = t.pieces[:t.firstPiece]
	t.add(piece{int32(t.wordStart), int32(wordEnd), t.unknownID, style{unknown: true}})
	t.firstPiece = len(t.pieces)
}

// fail follows the node's failure, and reports whether it has one.
func (t *tokenizer) fail() bool {
	link, start, end := t.failure(t.node)
	if link == noNode {
		return false
	}
	value, isPiece := t.trie.Value(t.node)
	switch {
	case int(link) >= len(t.trie) || !isPiece && end > len(t.popped):
		t.err = damaged("a failure link lies outside it")
		return false
	case isPiece:
		t.addToken(token(value))
	default:
		for _, value := range t.popped[start:end] {
			t.addToken(token(value))
		}
	}
	t.node = link
	return t.err == nil
}

// read moves along the bytes of part, all at once, and reports whether the word can go on with them.
func (t *tokenizer) read(part string) bool {
	for {
		node, ok := t.trie.Walk(t.node, part)
		if ok {
			t.node = node
			return true
		}
		if !t.fail() {
			return false
		}
	}
}

// endWord settles what has been read of the word.
func (t *tokenizer) endWord(wordEnd int) {
	switch {
	case t.node == trie.Root:
		// With no suffix indicator, a word that has pieces ends here too. tensorflow-text then counts them as the next
		// word's, and drops them if that is unknown.
		return
	case t.node != t.suffixRoot || len(t.pieces) > t.firstPiece:
		for t.node != t.suffixRoot && t.node != t.afterPunctuation {
			if !t.fail() {
				t.giveUp(wordEnd)
				return
			}
		}
	case len(t.ofIndicator) == 1 && token(t.ofIndicator[0]).id() == t.unknownID:
		t.giveUp(wordEnd)
	default:
		for _, value := range t.ofIndicator {
			t.addToken(token(value))
		}
	}
	t.firstPiece = len(t.pieces)
}

// tokenizeWord takes the whole text as one word.
func (t *tokenizer) tokenizeWord() {
	t.startWord(0)
	known := t.text == "" || len(t.text) <= t.maxBytesPerWord
	for i := 0; known && i < len(t.text); i++ {
		known = t.read(t.text[i : i+1])
	}
	if known {
		t.endWord(len(t.text))
	} else {
		t.giveUp(len(t.text))
	}
}

// tokenizeText finds the words as it goes. No piece of the model holds a space, or punctuation beside anything else, so
// a word can end only where the trie stops.
func (t *tokenizer) tokenizeText() {
	text := t.text
	// char is the character at which the trie stopped. previous is the one looked at before it, which at the start of
	// a word may be the one that ended the last word.
	char := chars.Invalid
	spaceEndsPiece := t.spaceEndsPiece()
	for at := 0; at < len(text) && t.err == nil; {
		t.startWord(at)
		var previous rune
		var size int
		for limit := at + t.maxBytesPerWord; at < len(text); at += size {
			if text[at] < utf8.RuneSelf && at < limit {
				t.node, size = t.trie.WalkASCII(t.node, text[at:min(limit, len(text))])
				at += size
				if at == len(text) {
					break
				}
				if size > 0 {
					char = rune(text[at-1])
				}
			}
			previous, char, size = char, rune(text[at]), 1
			if char >= utf8.RuneSelf {
				char, size = chars.Next(text[at:])
			} else if value, isPiece := t.trie.Value(t.node); isPiece && char == ' ' && spaceEndsPiece && t.node != t.suffixRoot {
				// Most words end so, and this spares them a read of the failures, which are seldom in the cache.
				t.addToken(token(value))
				t.node = t.suffixRoot
				break
			}
			if at+size > limit || !t.read(text[at:at+size]) {
				break
			}
		}
		switch {
		case at == len(text):
			t.endWord(at)
		case ucd.IsSpace(char):
			t.endWord(at)
			at += size
		case !standsAlone(char) && !standsAlone(previous):
			var end int
			end, at = skipWord(text, at+size)
			t.giveUp(end)
		case at > t.wordStart:
			t.endWord(at)
		default:
			at += size
			t.giveUp(at)
		}
	}
}

// spaceEndsPiece reports whether no word goes on with a space after a whole piece.
func (m *Model) spaceEndsPiece() bool {
	_, asSuffix := m.trie.Step(m.suffixRoot, ' ')
	_, afterPunctuation := m.trie.Step(m.afterPunctuation, ' ')
	return m.suffixRoot != trie.Root && !asSuffix && !afterPunctuation
}

// skipWord returns the end of the word that goes on at an offset, and what follows any space that ends it.
func skipWord(text string, at int) (end, next int) {
	for at < len(text) {
		char, size := chars.Next(text[at:])
		if ucd.IsSpace(char) {
			return at, at + size
		}
		if standsAlone(char) {
			break
		}
		at += size
	}
	return at, at
}

// standsAlone reports whether BERT takes a character as a word by itself: punctuation, ASCII's symbols, and the blocks
// of Chinese characters that it lists.
func standsAlone(char rune) bool {
	within := func(low, high rune) bool { return low <= char && char <= high }
	if char < utf8.RuneSelf {
		return within('!', '/') || within(':', '@') || within('[', '`') || within('{', '~')
	}
	return within(0x4e00, 0x9fff) || within(0x3400, 0x4dbf) || within(0xf900, 0xfaff) ||
		within(0x20000, 0x2a6df) || within(0x2a700, 0x2ceaf) || within(0x2f800, 0x2fa1f) || ucd.IsPunctuation(char)
}
