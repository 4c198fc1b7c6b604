// Package ucd holds the parts of the Unicode Character Database that the text ops use, at the versions that
// tensorflow-text has: 15.1 for regular expressions, and 16.0 for the rest. The tables of Go and of golang.org/x/text
// change with their releases, which would change a model's token ids.
//
// scripts/unicode_tables.py writes the tables.
package ucd

import (
	"slices"
	"sync"
	"unicode/utf8"
)

// A span gives a value to the characters from first to last.
type span[T any] struct {
	first, last rune
	value       T
}

// spans are in order, and do not overlap.
type spans[T any] []span[T]

// find returns the span that holds a character, or nil.
func (s spans[T]) find(char rune) *span[T] {
	i, _ := slices.BinarySearchFunc(s, char, func(s span[T], char rune) int { return int(s.last) - int(char) })
	if i == len(s) || char < s[i].first {
		return nil
	}
	return &s[i]
}

// IsSpace reports whether a character has the property White_Space.
func IsSpace(char rune) bool {
	if char < utf8.RuneSelf {
		return char == ' ' || '\t' <= char && char <= '\r'
	}
	return whiteSpace.Has(char)
}

// IsPunctuation reports whether a character is in one of the categories P.
func IsPunctuation(char rune) bool { return punctuation.Has(char) }

// IsSentenceTerminal reports whether a character's Sentence_Break is STerm or ATerm.
func IsSentenceTerminal(char rune) bool { return sentenceTerminals.Has(char) }

// IsOpening reports whether a character's Line_Break is OP.
func IsOpening(char rune) bool { return openingPunctuation.Has(char) }

// IsClosing reports whether a character's Line_Break is CL or CP.
func IsClosing(char rune) bool { return closingPunctuation.Has(char) }

// A Script is ICU's number for a script.
type Script uint8

// A ScriptTable holds the script of each code point, up to the last that has one.
type ScriptTable []Script

// Scripts returns the table, which is built on first use.
var Scripts = sync.OnceValue(func() ScriptTable {
	table := slices.Repeat(ScriptTable{unknownScript}, int(scripts[len(scripts)-1].last)+1)
	for _, s := range scripts {
		for char := s.first; char <= s.last; char++ {
			table[char] = s.value
		}
	}
	return table
})

// Of returns the script of a character. Unassigned and private ones share the script Unknown.
func (t ScriptTable) Of(char rune) Script {
	if uint(char) >= uint(len(t)) {
		return unknownScript
	}
	return t[char]
}
