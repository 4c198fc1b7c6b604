package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// What BERT keeps as a token by itself, and what it splits at.
const (
	bertSymbols = "[!-/:-@\\[-`{-~]|\\p{P}|[\\x{3400}-\\x{4dbf}\\x{4e00}-\\x{9fff}\\x{f900}-\\x{faff}]|" +
		`[\x{20000}-\x{2a6df}\x{2a700}-\x{2ceaf}\x{2f800}-\x{2fa1f}]`
	bertDelimiters = `(\s+|` + bertSymbols + `)`
)

func regexSplit(t *testing.T) pair {
	return startBoth(t, oneNode("RegexSplitWithOffsets", nil, vector(""), scalar(""), scalar("")))
}

// pattern matches no empty string, at which the vendor's kernel would never return.
var pattern = func() *rapid.Generator[string] {
	atom := rapid.SampledFrom(strings.Fields(`\s \S \d \w \W . (?s:.) a e \x20 , é 日 (?i:h) (?i:ß) (?i:[^k-é]) (?i:\W) (?i:\P{Lu}) \p{C} \x{fffd} [^a-z] [^é] [[:punct:]] ` +
		`\p{L} \PL \pN \p{P} \p{Mn} \p{So} \p{Han} \p{Cyrillic} [^\s\p{L}] [\x{80}-\x{ffff}] (?:the|th) (l|o)`))
	part := rapid.Custom(func(t *rapid.T) string {
		return atom.Draw(t, "atom") + rapid.SampledFrom([]string{"", "", "+", "+?", "{1,2}", "*", "?", "??"}).Draw(t, "repeat")
	})
	assertion := rapid.SampledFrom([]string{"", "", "", "", "", "", "", "", "", "", "", "", `\b`, `\B`, `^`, `$`, `(?m:^)`})
	branch := rapid.Custom(func(t *rapid.T) string {
		parts := func() string { return strings.Join(rapid.SliceOfN(part, 0, 1).Draw(t, "parts"), "") }
		return assertion.Draw(t, "before") + parts() + atom.Draw(t, "atom") + parts() + assertion.Draw(t, "after")
	})
	return rapid.Map(rapid.SliceOfN(branch, 1, 3), func(branches []string) string { return strings.Join(branches, "|") })
}()

func TestSplittingAtRandomPatterns(t *testing.T) {
	p := regexSplit(t)
	text := rapid.OneOf(anyText, textOf(rapid.OneOf(validPiece, rapid.SampledFrom([]string{"\xe0\x80\x80", "\xf0\x80\x80\x80", "\xed\xbf\xbf"}))))
	rapid.Check(t, func(t *rapid.T) {
		inner := pattern.Draw(t, "delimiter")
		delimiter := fmt.Sprintf(rapid.SampledFrom([]string{"(%s)", "(%s)", "(%s)", `\s?(%s)\w?`}).Draw(t, "group"), inner)
		keep := rapid.OneOf(rapid.SampledFrom([]string{"", inner}), pattern).Draw(t, "keep")
		p.agree(t, vector(batchOf(text).Draw(t, "texts")...), scalar(delimiter), scalar(keep))
	})
}

func TestOddPatterns(t *testing.T) {
	p := regexSplit(t)
	p.agree(t, vector("a b"), scalar(`\s`), scalar(""))
	for _, patterns := range [][2]string{{`(a`, ``}, {`(a)`, `[`}, {`(a(?=b))`, ``}, {`((a)\2)`, ``}, {"(\xff)", ``}, {`(a{1001})`, ``}} {
		_, err := p.agreeOrFail(t, vector("a b"), scalar(patterns[0]), scalar(patterns[1]))
		require.ErrorContains(t, err, "invalid pattern")
	}
}
