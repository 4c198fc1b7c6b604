package regexsplit

import (
	"flag"
	"regexp"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPatternsAreOfUnicode15_1(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		// New in 15.1 are U+2EBF0, U+2FFC and the folding of U+1FD3 and U+FB05. U+A7CB, U+1B4E and U+1FAE9 are new in 16.
		{`\pL`, "\U0002ebf0", "\ua7cb\ua7ce"},
		{`\p{Han}`, "\U0002ebf0", "\U000323b0"},
		{`[\p{So}\p{P}]`, "\u2ffc!", "\U0001fae9\u1b4e"},
		{`[^\PL\d]`, "\U0002ebf0", "\ua7cb1"},
		{`\p{^L}`, "\ua7cb", "\U0002ebf0"},
		{`\p{C}`, "\x01\ue000", "\u0378\ua7cb"},
		{`\p{Old_Italic}`, "\U00010300", "a"},
		{`(?i)\x{390}`, "\u0390\u1fd3", "\u03b9"},
		{"(?i)[\ufb05]", "\ufb05\ufb06", "s"},
		{"(?i)\\Q\ufb06\\E", "\ufb05\ufb06", "s"},
		{"(?i)\u0264", "\u0264", "\ua7cb"},
		{`(?i)\p{Lu}`, "aA", "\u0264"},
		{`(?i)\W`, "-", "k\u212a\u017f"},
		{"[\ua7cc\ua7cd]|[Aa]", "\ua7cc\ua7cdAa", "b"},
	} {
		s, err := New("("+c.pattern+")", c.pattern)
		require.NoError(t, err, c.pattern)
		for _, s := range []*Splitter{s, withoutAutomata(s)} {
			for _, char := range c.matches + c.misses {
				assert.Equal(t, strings.ContainsRune(c.matches, char), s.keep.matches(string(char)), "%s on %U", c.pattern, char)
			}
		}
	}
}

func TestErrorsQuoteThePatternAsWritten(t *testing.T) {
	for pattern, want := range map[string]string{
		`\p{Garay}`:                 "invalid character class range: `\\p{Garay}`",
		`\p{Letter}`:                "invalid character class range: `\\p{Letter}`",
		`[[:word:][:x:]]`:           "invalid character class range: `[:x:]`",
		`[z-a]`:                     "invalid character class range: `z-a`",
		`[a-\pL]`:                   "invalid escape sequence: `\\p`",
		`(\pL`:                      "missing closing ): `(\\pL`",
		strings.Repeat(`\pL`, 2000): "expression too large",
	} {
		_, err := parse(pattern)
		assert.ErrorContains(t, err, want)
	}
}

// Every version of Unicode agrees on these characters, so package regexp is a reference for the syntax.
func TestExpansionKeepsAPatternsMeaning(t *testing.T) {
	piece := rapid.SampledFrom(strings.Fields(`a a K k é 1 , - - ^ $ . : ( ( ) ) ) [ [ [^ ] ] ] | * + ? {2} {1, } \ \\ \] \- \b \z \Q \E ` +
		`\x41 \x{6b} \x \101 \1 \n \d \W \s \pN \p{Lu} \P{^Ll} \p [:upper:] [:^lower:] [: (?i) (?i) (?i: (?-i) (?s-i: (?: (?P<k> (?<a> (?`))
	text := rapid.StringOfN(rapid.SampledFrom([]rune("aAkK\u212aéÉ1,-^:[]\\ \n")), 0, 12, -1)
	require.NoError(t, flag.Set("rapid.seed", "20200421"))
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, func(t *rapid.T) {
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(piece, 0, 7), 20, 20).Draw(t, "patterns") {
			pattern := strings.Join(pieces, "")
			want, wantErr := regexp.Compile(pattern)
			expanded, err := expand(pattern)
			if err == nil {
				_, err = syntax.Parse(expanded, syntax.Perl)
			}
			require.Equal(t, wantErr == nil, err == nil, "%s: %v, %v", pattern, wantErr, err)
			if err == nil {
				text := text.Draw(t, "text")
				got := regexp.MustCompile(expanded)
				require.Equal(t, want.FindAllStringSubmatchIndex(text, -1), got.FindAllStringSubmatchIndex(text, -1), pattern)
			}
		}
	})
}
