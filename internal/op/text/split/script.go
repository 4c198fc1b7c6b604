package split

import (
	"iter"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
)

// ByScript yields the start and end of each run of code points of one script.
// Whitespace that is kept makes runs of its own. Otherwise a run neither starts
// nor ends with it, but may hold some: in ", !" all three are of the common script.
func ByScript(text []rune, keepWhitespace bool) iter.Seq2[int, int] {
	type kind struct {
		script           ucd.Script
		space, isInvalid bool
	}
	scripts := ucd.Scripts()
	return runs(text, func(char rune) kind {
		return kind{scripts.Of(char), keepWhitespace && ucd.IsSpace(char), char < 0 || char > utf8.MaxRune}
	}, keepWhitespace)
}
