package wordpiece

import (
	"fmt"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// Missing is the id that a vocabulary gives for a string that it lacks.
const Missing = -1

// Options are the settings of a Search.
type Options struct {
	Spelling
	// MaxBytesPerWord is the size past which a word is unknown.
	MaxBytesPerWord int
	// MaxCharsPerPiece, if positive, is the most characters that a piece can have.
	MaxCharsPerPiece int
	// UseUnknownToken spells what is unknown as the unknown token, and not as itself.
	UseUnknownToken bool
	// SplitUnknownCharacters makes a character unknown where otherwise its whole word would be.
	SplitUnknownCharacters bool
}

// A Search cuts words into pieces in rounds. In each, the vocabulary is asked for the Candidates, and Advance is given
// its answers. A word has a candidate for each of its substrings, so a round asks only for those where its next piece
// starts, and looks further ahead as far as that is cheaper than another round.
type Search struct {
	*Options
	// Words holds the words that the vocabulary lacks whole.
	Words []string
	// Cuts has an element for each byte of the words. It is 0 until the vocabulary has been asked what starts there.
	// Then it is the end of the longest piece, or if there is none the end of the character, negated.
	Cuts []int32
	// unfinished holds the words whose pieces are not all known.
	unfinished []cursor
}

// A cursor is a word, where its cuts are, and where its next piece starts.
type cursor struct{ word, firstCut, start int32 }

const (
	// minRoundCandidates is about as many candidates as take the time of starting a round.
	minRoundCandidates = 1024
	// candidateBytes is what a candidate takes beside its text: a string in Go, one in a tensor, and an id.
	candidateBytes = 16 + 24 + 8
	// A round may take minRoundBytes, and more for many words, since each round costs a pass over them all.
	minRoundBytes, maxRoundBytes, roundBytesPerWordByte = 4 << 20, 256 << 20, 16
	// maxPlaceBytes is the most that the candidates which start at one place may take, since a round cannot part them.
	maxPlaceBytes = 64 << 20
	// maxRemembered is the most distinct words whose repeats are searched only once.
	maxRemembered = 1 << 16
)

// notSearched is the index of a word that is empty, too long, or a piece itself.
const notSearched = -1

// errMismatch is a bug and not bad input, since only our own loop in the graph passes the search's state along.
var errMismatch = bug.Errorf("the state of the Wordpiece search does not belong to its words")

// NewSearch starts a search, given the vocabulary's id for each whole word. It also returns each word's index in the
// search, for Rows.
func NewSearch(options *Options, words []string, ids []int64) (s *Search, indexes []int32, err error) {
	if len(ids) != len(words) {
		return nil, nil, errMismatch
	}
	indexes, err = memory.Resize(indexes, len(words))
	if err != nil {
		return nil, nil, err
	}
	s = &Search{Options: options}
	indexOf, size := map[string]int32{}, 0
	for i, word := range words {
		if word == "" || len(word) > s.MaxBytesPerWord || ids[i] != Missing && s.fitsInAPiece(word) {
			indexes[i] = notSearched
			continue
		}
		index, repeats := indexOf[word]
		if !repeats {
			s.Words, err = memory.Grow(s.Words, 1)
			if err != nil {
				return nil, nil, err
			}
			index, s.Words, size = int32(len(s.Words)), append(s.Words, word), size+len(word)
			if len(indexOf) < maxRemembered {
				indexOf[word] = index
			}
		}
		indexes[i] = index
	}
	s.Cuts, err = memory.Resize(s.Cuts, size)
	if err != nil {
		return nil, nil, err
	}
	clear(s.Cuts)
	return s, indexes, s.findUnfinished()
}

// ResumeSearch returns the search that had the words and the cuts. It copies the cuts.
func ResumeSearch(options *Options, words []string, cuts []int32) (*Search, error) {
	own, err := memory.Grow([]int32(nil), len(cuts))
	if err != nil {
		return nil, err
	}
	s := &Search{Options: options, Words: words, Cuts: append(own, cuts...)}
	return s, s.findUnfinished()
}

func endOf(cut int32) int { return int(max(cut, -cut)) }

func (o *Options) fitsInAPiece(word string) bool {
	if o.MaxCharsPerPiece <= 0 || len(word) <= o.MaxCharsPerPiece {
		return true
	}
	for n := 0; n < o.MaxCharsPerPiece && word != ""; n++ {
		_, size := chars.Next(word)
		word = word[size:]
	}
	return word == ""
}

// findUnfinished sets unfinished, and checks every cut that leads from one piece to the next.
func (s *Search) findUnfinished() (err error) {
	s.unfinished, err = memory.Grow(s.unfinished, len(s.Words))
	if err != nil {
		return err
	}
	firstCut := 0
	for i, word := range s.Words {
		s.unfinished = append(s.unfinished, cursor{word: int32(i), firstCut: int32(firstCut)})
		firstCut += len(word)
	}
	if firstCut != len(s.Cuts) {
		return errMismatch
	}
	return s.followCuts()
}

// followCuts moves each cursor past the pieces that are known, and drops those of the words that are finished.
func (s *Search) followCuts() error {
	kept := s.unfinished[:0]
	for _, c := range s.unfinished {
		cuts, at := s.Cuts[c.firstCut:][:len(s.Words[c.word])], int(c.start)
		for at < len(cuts) && (cuts[at] > 0 || cuts[at] < 0 && s.SplitUnknownCharacters) {
			end := endOf(cuts[at])
			if end <= at || end > len(cuts) {
				return errMismatch
			}
			at = end
		}
		if at < len(cuts) && cuts[at] == 0 {
			c.start = int32(at)
			kept = append(kept, c)
		}
	}
	s.unfinished = kept
	return nil
}

// A place is where a piece may start. Its candidates are word[start:end] for each of ends, which ascend.
type place struct {
	word  string
	cuts  []int32
	start int
	ends  []int32
}

func (p *place) longest() string { return p.word[p.start:p.ends[len(p.ends)-1]] }

// visitRound visits the places of the next round in order, and reports whether no other round can be needed.
func (s *Search) visitRound(visit func(*place)) (last bool, err error) {
	candidatesPerWord := max(minRoundCandidates, len(s.Cuts)) / max(len(s.unfinished), 1)
	bytesLeft := min(minRoundBytes+roundBytesPerWordByte*len(s.Cuts), maxRoundBytes)

	last = true
	var p place
	var charEnds []int32
	for _, c := range s.unfinished {
		p.word, p.cuts, p.start = s.Words[c.word], s.Cuts[c.firstCut:], int(c.start)
		charEnds, err = appendCharEnds(charEnds[:0], p.word, p.start)
		if err != nil {
			return false, err
		}
		ends := charEnds
		for asked := 0; len(ends) > 0 && asked < candidatesPerWord; asked += len(p.ends) {
			if bytesLeft <= 0 {
				return false, nil
			}
			size, err := s.setCandidates(&p, ends)
			if err != nil {
				return false, err
			}
			bytesLeft -= size
			visit(&p)
			p.start, ends = int(ends[0]), ends[1:]
		}
		last = last && len(ends) == 0
	}
	return last, nil
}

// setCandidates sets where a piece that starts at a place may end, given the ends of all the characters that follow.
// It returns roughly how many bytes those candidate pieces take.
func (o *Options) setCandidates(p *place, charEnds []int32) (bytes int, err error) {
	p.ends = charEnds
	if o.MaxCharsPerPiece > 0 {
		p.ends = charEnds[:min(len(charEnds), o.MaxCharsPerPiece)]
	}
	bytes = len(p.ends) * (candidateBytes + len(o.SuffixIndicator) + len(p.longest())/2)
	if bytes > maxPlaceBytes {
		return 0, fmt.Errorf("a word of %d bytes has too many possible pieces; "+
			"export the tokenizer with a lower max_bytes_per_word, or with max_chars_per_token", len(p.word))
	}
	return bytes, nil
}

// appendCharEnds appends the end of each character of word from an offset on.
func appendCharEnds(ends []int32, word string, offset int) ([]int32, error) {
	ends, err := memory.Grow(ends, len(word))
	for err == nil && offset < len(word) {
		size := 1
		if word[offset] >= utf8.RuneSelf {
			_, size = chars.Next(word[offset:])
		}
		offset += size
		ends = append(ends, int32(offset))
	}
	return ends, err
}

// Candidates returns the strings that the vocabulary must be asked for next, and whether this round is the last.
func (s *Search) Candidates() (candidates []string, last bool, err error) {
	count, size := 0, 0
	last, err = s.visitRound(func(p *place) {
		count += len(p.ends)
		size += len(s.SuffixIndicator) + len(p.longest())
	})
	if err != nil || count == 0 {
		return nil, last, err
	}
	candidates, err = memory.Strings.Get(count)
	if err != nil {
		return nil, false, err
	}
	buffer, err := memory.Grow([]byte(nil), size)
	if err != nil {
		return nil, false, err
	}
	// The candidates of a place are all prefixes of its longest one.
	_, err = s.visitRound(func(p *place) {
		longest, end := p.longest(), p.ends[len(p.ends)-1]
		if p.start > 0 {
			buffer = append(append(buffer[len(buffer):], s.SuffixIndicator...), longest...)
			longest = memory.String(buffer)
		}
		for _, shorter := range p.ends {
			candidates = append(candidates, longest[:len(longest)-int(end-shorter)])
		}
	})
	return candidates, last, err
}

// Advance ends a round, given the vocabulary's id for each of its Candidates.
func (s *Search) Advance(ids []int64) error {
	asked := 0
	_, err := s.visitRound(func(p *place) {
		first := asked
		asked += len(p.ends)
		if asked > len(ids) {
			return
		}
		p.cuts[p.start] = -p.ends[0]
		for i, id := range ids[first:asked] {
			if id != Missing {
				p.cuts[p.start] = p.ends[i]
			}
		}
	})
	if err != nil {
		return err
	}
	if asked != len(ids) {
		return errMismatch
	}
	return s.followCuts()
}

// Rows returns the pieces of the words that NewSearch was given, after the last round.
func (s *Search) Rows(words []string, indexes []int32) (*Rows, error) {
	if len(s.unfinished) > 0 || len(indexes) != len(words) {
		return nil, errMismatch
	}
	searched, err := s.searchedRows()
	if err != nil {
		return nil, err
	}
	defer searched.release()
	count := 0
	for i, index := range indexes {
		switch {
		case index == notSearched:
			count++
		case uint(index) >= uint(len(s.Words)) || len(s.Words[index]) != len(words[i]):
			return nil, errMismatch
		default:
			count += len(searched.row(int(index)))
		}
	}
	rows, err := newRows(words, count)
	if err != nil {
		return nil, err
	}
	for i, word := range words {
		switch {
		case indexes[i] != notSearched:
			rows.pieces = append(rows.pieces, searched.row(int(indexes[i]))...)
		case len(word) > s.MaxBytesPerWord && s.UseUnknownToken:
			// tensorflow-text ends this piece by the unknown token's size, and not by the word's.
			rows.pieces = append(rows.pieces, piece{end: int32(len(s.UnknownToken)), style: style{unknown: true}})
		case len(word) > s.MaxBytesPerWord || word != "":
			rows.pieces = append(rows.pieces, piece{end: int32(len(word))})
		}
		rows.endRow()
	}
	return rows, nil
}

// searchedRows returns the pieces of the search's own words.
func (s *Search) searchedRows() (*Rows, error) {
	rows, err := newRows(s.Words, len(s.Cuts))
	if err != nil {
		return nil, err
	}
	cuts := s.Cuts
	for _, word := range s.Words {
		before := len(rows.pieces)
		for at := 0; at < len(word); at = endOf(cuts[at]) {
			if cuts[at] < 0 && !s.SplitUnknownCharacters {
				rows.pieces = append(rows.pieces[:before], piece{end: int32(len(word)), style: style{unknown: s.UseUnknownToken}})
				break
			}
			spelled := style{suffix: at > 0, unknown: cuts[at] < 0 && s.UseUnknownToken}
			rows.pieces = append(rows.pieces, piece{start: int32(at), end: int32(endOf(cuts[at])), style: spelled})
		}
		cuts = cuts[len(word):]
		rows.endRow()
	}
	return rows, nil
}
