package regexsplit

import (
	"io"
	"regexp/syntax"
	"unicode/utf8"
)

// Package regexp reads an invalid byte as U+FFFD, which many classes hold. RE2 matches bytes, and no class holds an
// invalid one, with two exceptions: it takes an encoded surrogate for its code point, and a class of everything past
// ASCII takes any lead byte from C2 to F4 with the right number of continuation bytes.
//
// So decode gives such bytes two surrogates to stand for them, and parse fits each class to those.
const (
	looseSequence = 0xdffe
	invalidByte   = 0xdfff
)

// decode returns the first character of a text that is not empty, and its size.
func decode(text string) (rune, int) {
	char, size := utf8.DecodeRuneInString(text)
	if char != utf8.RuneError || size > 1 {
		return char, size
	}
	lead := text[0]
	size = 3 + int(lead>>4&1)
	if lead < 0xe0 || lead > 0xf4 || len(text) < size {
		return invalidByte, 1
	}
	for i := 1; i < size; i++ {
		if utf8.RuneStart(text[i]) {
			return invalidByte, 1
		}
	}
	if lead == 0xed {
		return min(0xd000|rune(text[1]&0x3f)<<6|rune(text[2]&0x3f), looseSequence-1), size
	}
	return looseSequence, size
}

// A reader gives package regexp the characters of decode.
type reader struct{ rest string }

func (r *reader) ReadRune() (char rune, size int, err error) {
	if r.rest == "" {
		return 0, 0, io.EOF
	}
	char, size = decode(r.rest)
	r.rest = r.rest[size:]
	return char, size, nil
}

func fitClasses(tree *syntax.Regexp) {
	for _, sub := range tree.Sub {
		fitClasses(sub)
	}
	ranges := tree.Rune
	switch tree.Op {
	case syntax.OpCharClass:
	case syntax.OpAnyChar:
		ranges = []rune{0, utf8.MaxRune}
	case syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, utf8.MaxRune}
	default:
		return
	}
	tree.Op, tree.Rune = syntax.OpCharClass, nil
	for i := 0; i < len(ranges); i += 2 {
		low, high := ranges[i], ranges[i+1]
		var lastBefore rune = looseSequence - 1
		if low <= utf8.RuneSelf && high == utf8.MaxRune {
			lastBefore = looseSequence
		}
		if low <= lastBefore {
			tree.Rune = append(tree.Rune, low, min(high, lastBefore))
		}
		if high > invalidByte {
			tree.Rune = append(tree.Rune, max(low, invalidByte+1), high)
		}
	}
}
