package ucd

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// A Range is the characters from First to Last.
type Range struct{ First, Last rune }

// A Set is ranges that are in order, and do not touch.
type Set []Range

// Union returns the set of the characters in any of the ranges, whose memory it reuses.
func Union(ranges []Range) Set {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	set := ranges[:0]
	for _, r := range ranges {
		if last := len(set) - 1; last >= 0 && r.First <= set[last].Last+1 {
			set[last].Last = max(set[last].Last, r.Last)
		} else {
			set = append(set, r)
		}
	}
	return set
}

// Has reports whether a character is in the set.
func (s Set) Has(char rune) bool {
	// The tokenizers call this for each character, and package slices would make a call for each comparison.
	for len(s) > 0 {
		switch middle := len(s) / 2; {
		case char < s[middle].First:
			s = s[:middle]
		case char > s[middle].Last:
			s = s[middle+1:]
		default:
			return true
		}
	}
	return false
}

// Complement returns the set of all other code points.
func (s Set) Complement() (others Set) {
	var next rune
	for _, r := range s {
		if r.First > next {
			others = append(others, Range{next, r.First - 1})
		}
		next = r.Last + 1
	}
	if next <= utf8.MaxRune {
		others = append(others, Range{next, utf8.MaxRune})
	}
	return others
}
