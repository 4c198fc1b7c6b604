package normalize

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

func normalized(t *testing.T, f *Form, text string) (string, OffsetMap) {
	t.Helper()
	var offsets OffsetMap
	out, err := f.Append([]byte("before"), text, &offsets)
	require.NoError(t, err)
	return strings.TrimPrefix(string(out), "before"), offsets
}

func TestForms(t *testing.T) {
	manyMarks := strings.Repeat("\u0301", 40)
	for name, c := range map[string]struct {
		form       *Form
		text, want string
	}{
		"empty":                             {NFC, "", ""},
		"composes":                          {NFC, "cafe\u0301s", "caf\u00e9s"},
		"decomposes and orders":             {NFD, "\u00e2\u0323", "a\u0323\u0302"},
		"a mark of the same class blocks":   {NFC, "a\u0305\u0301", "a\u0305\u0301"},
		"an exclusion stays apart":          {NFC, "\u0958", "\u0915\u093c"},
		"compatibility":                     {NFKC, "\ufb01\uff76\uff9e", "fi\u30ac"},
		"Hangul":                            {NFC, "\u1112\u1161\u11ab\uac00\u11a8", "\ud55c\uac01"},
		"no joiner after 30 marks":          {NFD, "a" + manyMarks + "\u0323", "a\u0323" + manyMarks},
		"composes across 30 marks":          {NFC, "a" + manyMarks + "\u0323", "\u1ea1" + manyMarks},
		"plane 1 is not plane 0":            {NFC, "\U00010041\u0301", "\U00010041\u0301"},
		"invalid bytes stay, and part":      {NFC, "e\xff\u0301\xe2\x82", "e\xff\u0301\xe2\x82"},
		"composes a pair of Unicode 16":     {NFC, "\U000105d2\u0307", "\U000105c9"},
		"composes twice in Unicode 16":      {NFC, "\U00016d63\U00016d68", "\U00016d6a"},
		"a composite comes apart":           {NFC, "\U0001138b\U000113c5\U000113b8", "\U0001138e\U000113c7"},
		"folds":                             {CaseFold, "Stra\u00dfe \u03a3\u03c2 \u2122", "strasse \u03c3\u03c3 tm"},
		"composes across what it drops":     {CaseFold, "E\u00ad\u200d\u0301", "\u00e9"},
		"Cherokee folds to capitals":        {CaseFold, "\u13a0\uab70", "\u13a0\u13a0"},
		"the iota subscript folds in place": {CaseFold, "\u03b1\u0345\u0301", "\u03b1\u03af"},
	} {
		got, _ := normalized(t, c.form, c.text)
		assert.Equal(t, c.want, got, name)
	}
}

func TestNamed(t *testing.T) {
	form, err := Named("nfKd")
	require.NoError(t, err)
	assert.Same(t, NFKD, form)
	_, err = Named("NFX")
	assert.ErrorContains(t, err, "use NFC, NFD")
}

func TestSourceOffsets(t *testing.T) {
	text, offsets := normalized(t, NFKC, "a\ufb01be\u0301")
	require.Equal(t, "afib\u00e9", text)
	var got []int32
	for offset := int32(-1); offset <= 7; offset++ {
		got = append(got, offsets.Source(offset))
	}
	assert.Equal(t, []int32{0, 0, 1, 4, 4, 5, 8, 8, 8}, got)
}

func FuzzDecompositionAgreesWithPackageNorm(f *testing.F) {
	f.Add("\u1e69\u0334 \ud55c\u0344\ufdfa\xff")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		want := norm.NFKD.String(text)
		// Package norm may be of an earlier or a later Unicode.
		isNewer := func(char rune) bool { return !unicode.Is(rangetable.Assigned("15.0.0"), char) }
		if strings.Contains(want, norm.GraphemeJoiner) || strings.ContainsFunc(text, isNewer) {
			return
		}
		got, offsets := normalized(t, NFKD, text)
		require.Equal(t, want, got)
		require.EqualValues(t, len(text), offsets.Source(int32(len(got))))
		composed, _ := normalized(t, NFKC, text)
		again, _ := normalized(t, NFD, composed)
		require.Equal(t, want, again)
	})
}
