package ucd

import (
	"cmp"
	"slices"
	"sync"
	"unicode/utf8"
)

// PatternClass returns the characters that RE2 matches with \p{name}, or nil if it has no such class.
func PatternClass(name string) Set {
	if name == "Any" {
		return Set{{0, utf8.MaxRune}}
	}
	return patternClasses[name]
}

// A casedChar is a character, with all that differ from it only in case.
type casedChar struct {
	char  rune
	cases string
}

func compareChar(c casedChar, char rune) int { return cmp.Compare(c.char, char) }

var casedChars = sync.OnceValue(func() (sorted []casedChar) {
	for _, cases := range patternCases {
		for _, char := range cases {
			sorted = append(sorted, casedChar{char, cases})
		}
	}
	slices.SortFunc(sorted, func(a, b casedChar) int { return compareChar(a, b.char) })
	return sorted
})

// InAnyCase returns what RE2 matches for the set when it ignores case.
func (s Set) InAnyCase() Set {
	ranges, cased := slices.Clone(s), casedChars()
	for _, r := range s {
		i, _ := slices.BinarySearchFunc(cased, r.First, compareChar)
		for ; i < len(cased) && cased[i].char <= r.Last; i++ {
			for _, other := range cased[i].cases {
				if other < r.First || other > r.Last {
					ranges = append(ranges, Range{other, other})
				}
			}
		}
	}
	return Union(ranges)
}
