package sentence

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// InText yields the fragments of a text. Their positions count bytes, and none is WhollyBracketed.
//
// Like tensorflow-text, it steps by the byte. So after whitespace of several
// bytes, a fragment starts at the second of them.
func InText(text string) iter.Seq[Fragment] {
	return func(yield func(Fragment) bool) {
		for start := 0; start < len(text); {
			if char, _ := utf8.DecodeRuneInString(text[start:]); ucd.IsSpace(char) {
				start++
				continue
			}
			f := fragmentAt(text, start)
			if !yield(f) {
				return
			}
			start = f.End
		}
	}
}

func fragmentAt(text string, start int) Fragment {
	for first := start; first < len(text); first++ {
		size := emoticonSize(text[first:])
		if size == 0 {
			size = max(abbreviationSize(text[first:]), markSize(text[first:], isTerminal))
		}
		if size == 0 {
			continue
		}
		brackets := skipMarks(text, first+size, isTerminal)
		f := Fragment{start, skipMarks(text, brackets, isCloser), Terminated, decisiveByte(text, first, brackets)}
		if isEmphatic(text, first, brackets) {
			f.Properties |= Emphatic
		}
		if f.End > brackets {
			f.Properties |= Bracketed
		}
		return f
	}
	return Fragment{Start: start, End: len(text), Terminal: -1}
}

// vagueSize returns the size of the ellipsis or emoticon that a text starts with, or 0.
func vagueSize(text string) int {
	if strings.HasPrefix(text, "...") || strings.HasPrefix(text, string(ellipsis)) {
		return 3 // of either
	}
	return emoticonSize(text)
}

// markSize returns the size of the vague mark, or the character of a set, that a text starts with, or 0.
func markSize(text string, inSet func(rune) bool) int {
	if size := vagueSize(text); size > 0 {
		return size
	}
	if char, size := utf8.DecodeRuneInString(text); inSet(char) {
		return size
	}
	return 0
}

// skipMarks returns the end of the run of such marks from a position.
func skipMarks(text string, at int, inSet func(rune) bool) int {
	for size := markSize(text[at:], inSet); size > 0; size = markSize(text[at:], inSet) {
		at += size
	}
	return at
}

// abbreviationSize returns the size of what a text starts with if that is like "U.S.", or 0.
func abbreviationSize(text string) (size int) {
	for size+1 < len(text) && 'A' <= text[size] && text[size] <= 'Z' && text[size+1] == '.' {
		size += 2
	}
	if size < len("U.S.") {
		return 0
	}
	return size
}

// decisiveByte returns where, in the terminal marks text[first:end], the last vague one starts, or else first.
func decisiveByte(text string, first, end int) int {
	for at := end - 1; at > first; at-- {
		if vagueSize(text[at:]) > 0 {
			return at
		}
	}
	return first
}

// isEmphatic reports whether the terminal marks text[first:end] have, after their start, punctuation that is not vague.
func isEmphatic(text string, first, end int) bool {
	for at := first; at < end; {
		size := vagueSize(text[at:])
		char, _ := utf8.DecodeRuneInString(text[at:])
		if size == 0 && at > first && (ucd.IsPunctuation(char) || isTerminal(char) || strings.ContainsRune("<>~", char)) {
			return true
		}
		at += max(size, 1)
	}
	return false
}
