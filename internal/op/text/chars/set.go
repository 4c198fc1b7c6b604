package chars

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// A Set has a bit for each code point, and is SetBytes long.
type Set []byte

// SetBytes is the length of a Set.
const SetBytes = (utf8.MaxRune + 1) / 8

// sampled yields the characters among which Unicode puts its marks, controls and format characters. The rest of its
// space is for ideographs or private use, or is unassigned.
func sampled() iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for _, span := range [][2]rune{{0, 0xd800}, {0xe000, 0x20000}, {0xe0000, 0xe1000}} {
			for char := span[0]; char < span[1]; char++ {
				if !yield(char) {
					return
				}
			}
		}
	}
}

// Sample returns a text that has each mark, control and format character of any version of Unicode, among others.
func Sample() string {
	var sample strings.Builder
	for char := range sampled() {
		sample.WriteRune(char)
	}
	return sample.String()
}

// RemovedFromSample returns the characters that were taken out of the Sample to leave a text.
func RemovedFromSample(rest string) Set {
	removed := make(Set, SetBytes)
	for char := range sampled() {
		if next, size := utf8.DecodeRuneInString(rest); next == char && size > 0 {
			rest = rest[size:]
		} else {
			removed[char/8] |= 1 << (char % 8)
		}
	}
	return removed
}

// AppendReplaced appends text to dst, with a string in place of each character of the set. Invalid bytes are kept.
func (s Set) AppendReplaced(dst []byte, text, with string) (_ []byte, err error) {
	kept := 0
	for at := 0; at < len(text); {
		char, size := rune(text[at]), 1
		if char >= utf8.RuneSelf {
			char, size = Next(text[at:])
		}
		if char != Invalid && s[char>>3]&(1<<(char&7)) != 0 {
			dst, err = memory.Grow(dst, at-kept+len(with))
			if err != nil {
				return nil, err
			}
			dst, kept = append(append(dst, text[kept:at]...), with...), at+size
		}
		at += size
	}
	return memory.Append(dst, memory.StringBytes(text[kept:])...)
}
