package chars

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

func TestTheSampleShowsAllThatAPatternRemoves(t *testing.T) {
	set := RemovedFromSample(regexp.MustCompile(`[\p{Mn}\p{Cc}\p{Cf}]`).ReplaceAllString(Sample(), ""))
	var all strings.Builder
	for char := range rune(unicode.MaxRune + 1) {
		all.WriteRune(char)
	}
	want := strings.Map(func(char rune) rune {
		if unicode.In(char, unicode.Mn, unicode.Cc, unicode.Cf) {
			return '_'
		}
		return char
	}, all.String())
	got, err := set.AppendReplaced(nil, all.String(), "_")
	require.NoError(t, err)
	require.Zero(t, strings.Compare(want, string(got)), "too long to print")

	got, err = set.AppendReplaced([]byte(">"), "\xe2\x80\u0301\xc0\x80\xcc\x00\xf0\x9f", "_")
	require.NoError(t, err)
	require.Equal(t, ">\xe2\x80_\xc0\x80\xcc_\xf0\x9f", string(got))
}
