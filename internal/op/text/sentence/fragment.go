// Package sentence cuts text where a sentence may end. A fragment runs up to an
// ending: one or more terminal marks, and then any closing brackets.
package sentence

import (
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// Fragment is the part [Start, End) of a text.
type Fragment struct {
	Start, End int
	Properties Properties
	// Terminal is where the mark that ends it is, or -1.
	Terminal int
}

// Properties is a set of bits that describe how a fragment ends.
type Properties int

// The properties.
const (
	// Terminated says that the fragment has an ending.
	Terminated Properties = 1 << iota
	// Emphatic says that a second mark removes any doubt, as in "what?!".
	Emphatic
	// Bracketed says that the ending closes a bracket.
	Bracketed
	// WhollyBracketed says that this bracket opened at the start of a fragment.
	WhollyBracketed
)

const ellipsis = '…'

// tensorflow-text adds these to Unicode's classes.
const (
	greekQuestion       = 0x037e
	armenianExclamation = 0x055c
	armenianQuestion    = 0x055e
	ornateLeftBracket   = 0xfd3e
	ornateRightBracket  = 0xfd3f
)

func isTerminal(char rune) bool {
	switch char {
	case '.', '!', '?', ellipsis, greekQuestion, armenianExclamation, armenianQuestion:
		return true
	}
	return char >= utf8.RuneSelf && ucd.IsSentenceTerminal(char)
}

func isOpener(char rune) bool { return char == '<' || char == ornateLeftBracket || ucd.IsOpening(char) }

func isCloser(char rune) bool {
	return char == '>' || char == ornateRightBracket || ucd.IsClosing(char)
}
