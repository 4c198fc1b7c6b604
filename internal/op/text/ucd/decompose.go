package ucd

import (
	"iter"
	"slices"
	"unicode/utf8"
)

// CombiningClass returns a character's Canonical_Combining_Class.
func CombiningClass(char rune) uint8 {
	if s := combiningClasses.find(char); s != nil {
		return s.value
	}
	return 0
}

// Canonical returns the full canonical decomposition of a character. Like the next two, it returns the character itself
// if there is none, and for a Hangul syllable, which is decomposed by arithmetic.
func Canonical(char rune) string { return decompose(char, canonical) }

// Compatible returns the full compatibility decomposition of a character.
func Compatible(char rune) string { return decompose(char, compatible, canonical) }

// Folded returns the full decomposition of a character's NFKC_Casefold, which is empty for a default-ignorable one.
func Folded(char rune) string { return decompose(char, folded, compatible, canonical) }

// decompose uses the first table that has the character, since each holds only what differs from the next.
// A span's value is for its first character. Along the span, the value's last character counts up.
func decompose(char rune, tables ...spans[string]) string {
	for _, table := range tables {
		s := table.find(char)
		if s == nil {
			continue
		}
		if char == s.first || s.value == "" {
			return s.value
		}
		last, size := utf8.DecodeLastRuneInString(s.value)
		return s.value[:len(s.value)-size] + string(last+char-s.first)
	}
	return string(char)
}

// A Composition says that First and Second compose to Composite.
type Composition struct{ First, Second, Composite rune }

// Compositions yields the canonical compositions, other than Hangul's.
func Compositions() iter.Seq[Composition] { return slices.Values(compositions) }
