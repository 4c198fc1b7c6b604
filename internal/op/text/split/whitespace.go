package split

import (
	"iter"

	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// Spaces is a set of characters, with a bit for each code point: the lowest bit
// of the first byte is U+0000. A model carries it, so it knows its own whitespace.
type Spaces string

// Has reports whether a character is in the set.
func (s Spaces) Has(char rune) bool {
	return char >= 0 && int(char/8) < len(s) && s[char/8]>>(char%8)&1 != 0
}

// Words yields the start and end, in bytes, of each run of a text that has none
// of the spaces. Invalid UTF-8 is part of a word. So, as in tensorflow-text, is
// all but the last byte of the space that ends it.
func (s Spaces) Words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := 0
		for at := 0; at < len(text); {
			char, size := chars.Next(text[at:])
			if s.Has(char) {
				if at > start && !yield(start, at+size-1) {
					return
				}
				start = at + size
			}
			at += size
		}
		if start < len(text) {
			yield(start, len(text))
		}
	}
}

// AtWhitespace yields the start and end of each run of code points that has no whitespace.
func AtWhitespace(text []rune) iter.Seq2[int, int] {
	return runs(text, ucd.IsSpace, false)
}

// runs yields the start and end of each longest run of code points of one kind.
// Unless whitespace is kept, it is trimmed from the ends of each, and runs of
// nothing else are left out.
func runs[Kind comparable](text []rune, kindOf func(rune) Kind, keepWhitespace bool) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for next := 0; next < len(text); {
			start, kind := next, kindOf(text[next])
			for next++; next < len(text) && kindOf(text[next]) == kind; {
				next++
			}
			end := next
			for !keepWhitespace && start < end && ucd.IsSpace(text[start]) {
				start++
			}
			for !keepWhitespace && start < end && ucd.IsSpace(text[end-1]) {
				end--
			}
			if start < end && !yield(start, end) {
				return
			}
		}
	}
}
