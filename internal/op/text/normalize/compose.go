package normalize

import (
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// Hangul syllables are composed by arithmetic, from a leading consonant, a vowel, and perhaps a trailing consonant.
const (
	firstLead, leads   = 0x1100, 19
	firstVowel, vowels = 0x1161, 21
	firstTrail, trails = 0x11a8, 27
	firstSyllable      = 0xac00
	syllablesPerVowel  = trails + 1
	jamoSize           = 3 // in UTF-8, and a syllable's too
)

func isLead(char rune) bool  { return uint32(char-firstLead) < leads }
func isVowel(char rune) bool { return uint32(char-firstVowel) < vowels }
func isTrail(char rune) bool { return uint32(char-firstTrail) < trails }

func isSyllable(char rune) bool { return uint32(char-firstSyllable) < leads*vowels*syllablesPerVowel }

// isOpenSyllable reports whether char is a syllable without a trailing consonant.
func isOpenSyllable(char rune) bool {
	return isSyllable(char) && (char-firstSyllable)%syllablesPerVowel == 0
}

// jamoOf returns the decomposition of a syllable.
func jamoOf(syllable rune) string {
	open, trail := (syllable-firstSyllable)/syllablesPerVowel, (syllable-firstSyllable)%syllablesPerVowel
	jamo := []rune{firstLead + open/vowels, firstVowel + open%vowels}
	if trail > 0 {
		jamo = append(jamo, firstTrail+trail-1)
	}
	return string(jamo)
}

// syllableSize returns the size of the unjoined syllable with a trailing consonant that text starts with, or 0.
func syllableSize(text string) int {
	at := func(i int) rune {
		char, _ := utf8.DecodeRuneInString(text[min(i*jamoSize, len(text)):])
		return char
	}
	switch first := at(0); {
	case isLead(first) && isVowel(at(1)) && isTrail(at(2)):
		return 3 * jamoSize
	case isOpenSyllable(first) && isTrail(at(1)):
		return 2 * jamoSize
	}
	return 0
}

// pairTable holds the canonical compositions other than Hangul's.
type pairTable struct {
	composites map[[2]rune]rune
	seconds    map[rune]bool
	// followers lists, for a starter, the second characters of all the pairs that are built on it.
	followers map[rune][]mark
}

var pairs = sync.OnceValue(func() pairTable {
	t := pairTable{map[[2]rune]rune{}, map[rune]bool{}, map[rune][]mark{}}
	for c := range ucd.Compositions() {
		base, _ := utf8.DecodeRuneInString(ucd.Canonical(c.First))
		second := mark{c.Second, ucd.CombiningClass(c.Second)}
		t.composites[[2]rune{c.First, c.Second}] = c.Composite
		t.seconds[second.char] = true
		if !slices.Contains(t.followers[base], second) {
			t.followers[base] = append(t.followers[base], second)
		}
	}
	return t
})

func combinesBackward(char rune) bool { return isVowel(char) || isTrail(char) || pairs().seconds[char] }

// followers returns characters that may combine with a starter or its composites: all of them, or for Hangul one of
// each kind.
func followers(starter rune) []mark {
	if isLead(starter) {
		return []mark{{char: firstVowel}, {char: firstTrail}}
	}
	return pairs().followers[starter]
}

func composite(first, second rune) (rune, bool) {
	switch {
	case isLead(first) && isVowel(second):
		return firstSyllable + ((first-firstLead)*vowels+second-firstVowel)*syllablesPerVowel, true
	case isOpenSyllable(first) && isTrail(second):
		return first + second - firstTrail + 1, true
	}
	char, ok := pairs().composites[[2]rune{first, second}]
	return char, ok
}

// compose applies the canonical composition algorithm, in place, to marks that are in canonical order.
func compose(marks []mark) []mark {
	kept, starter := marks[:0], -1
	for _, m := range marks {
		last := len(kept) - 1
		if starter >= 0 && (starter == last || kept[last].class < m.class) {
			char, ok := composite(kept[starter].char, m.char)
			if ok {
				kept[starter].char = char
				continue
			}
		}
		if m.class == 0 {
			starter = len(kept)
		}
		kept = append(kept, m)
	}
	return kept
}
