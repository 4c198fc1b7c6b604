package ucd

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestDecompositions(t *testing.T) {
	for name, c := range map[string]struct {
		char                          rune
		canonical, compatible, folded string
	}{
		"none":                      {'a', "a", "a", "a"},
		"the end of a span":         {'Z', "Z", "Z", "z"},
		"each form differs":         {0x1e9b, "\u017f\u0307", "s\u0307", "s\u0307"},
		"a span of several letters": {0x249d, "\u249d", "(b)", "(b)"},
		"ignorable":                 {0xe0fff, "\U000e0fff", "\U000e0fff", ""},
		"16: a Todhri letter":       {0x105c9, "\U000105d2\u0307", "\U000105d2\u0307", "\U000105d2\u0307"},
		"16: an outlined letter":    {0x1ccd7, "\U0001ccd7", "B", "b"},
		"16: a capital":             {0xa7cb, "\ua7cb", "\ua7cb", "\u0264"},
		"17: a capital":             {0xa7ce, "\ua7ce", "\ua7ce", "\ua7ce"},
		"17: a modifier letter":     {0xa7f1, "\ua7f1", "\ua7f1", "\ua7f1"},
	} {
		assert.Equal(t, []string{c.canonical, c.compatible, c.folded}, []string{Canonical(c.char), Compatible(c.char), Folded(c.char)}, name)
	}
}

func TestPropertiesAreOfUnicode16(t *testing.T) {
	assert.EqualValues(t, 230, CombiningClass(0x897), "16: Arabic pepet")
	assert.Zero(t, CombiningClass(0x1acf), "17: a double caron")
	assert.True(t, IsPunctuation(0x1b4e), "16: Balinese inverted carik siki")
	assert.False(t, IsPunctuation(0x10ed0), "17: Arabic biblical end of verse")
	assert.True(t, IsSentenceTerminal(0x113d4), "16: Tulu-Tigalari danda")

	unknown := Scripts().Of(0x378)
	for name, c := range map[string]struct{ char, like rune }{
		"15.1: an ideograph":   {0x2ebf0, '日'},
		"16: an emoji":         {0x1fae9, '!'},
		"16: a capital":        {0xa7cb, 'a'},
		"16: a script, Garay":  {0x10d50, 0x10d70},
		"the last with script": {0xe01ef, 0x301},
	} {
		assert.Equal(t, Scripts().Of(c.like), Scripts().Of(c.char), name)
		assert.NotEqual(t, unknown, Scripts().Of(c.char), name)
	}
	// From 17: an emoji, an ideograph, and a letter of Sidetic.
	for _, char := range []rune{0x1faea, 0x323b0, 0x10940, -1, utf8.MaxRune} {
		assert.Equal(t, unknown, Scripts().Of(char), "%U", char)
	}
}

func TestIsSpaceKeepsToItsTable(t *testing.T) {
	for char := rune(-1); char <= 0x3001; char++ {
		assert.Equal(t, whiteSpace.Has(char), IsSpace(char), "%U", char)
	}
}

func TestSets(t *testing.T) {
	set := Union([]Range{{7, 9}, {0, 2}, {3, 4}, {8, 8}, {20, utf8.MaxRune}})
	assert.Equal(t, Set{{0, 4}, {7, 9}, {20, utf8.MaxRune}}, set)
	assert.Equal(t, Set{{5, 6}, {10, 19}}, set.Complement())
	assert.Equal(t, set, set.Complement().Complement())
	for char, want := range map[rune]bool{-1: false, 0: true, 4: true, 5: false, 7: true, 9: true, 19: false, 20: true} {
		assert.Equal(t, want, set.Has(char), char)
	}
	assert.Equal(t, Set{{'J', 'K'}, {'j', 'k'}, {0x212a, 0x212a}}, Set{{'j', 'k'}}.InAnyCase())
}
