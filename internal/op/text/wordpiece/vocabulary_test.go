package wordpiece

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAVocabularyCutsAsASearchDoes(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20181011"))
	wordOf := func(most int) *rapid.Generator[string] {
		letters := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "b", "é", "#", "\x00", "\xe2\x82", "\x80"}), 0, most)
		return rapid.Map(letters, func(letters []string) string { return strings.Join(letters, "") })
	}
	piece := rapid.OneOf(wordOf(3), rapid.Map(wordOf(3), func(piece string) string { return "##" + piece }))
	rapid.Check(t, func(r *rapid.T) {
		options := Options{
			Spelling:               spelling,
			MaxBytesPerWord:        rapid.SampledFrom([]int{100, 100, 8, 0}).Draw(r, "maxBytes"),
			MaxCharsPerPiece:       rapid.IntRange(-1, 3).Draw(r, "maxChars"),
			UseUnknownToken:        rapid.Bool().Draw(r, "useUnknown"),
			SplitUnknownCharacters: rapid.Bool().Draw(r, "split"),
		}
		listed, words := strings.Join(rapid.SliceOfN(piece, 0, 80).Draw(r, "pieces"), " "), rapid.SliceOf(wordOf(12)).Draw(r, "words")
		pieces := strings.Fields(listed)
		vocabulary, err := NewVocabulary(pieces, lookUp(listed, pieces))
		require.NoError(r, err)
		rows, err := vocabulary.Cut(&options, words)
		require.NoError(r, err)
		want, _ := search(t, options, listed, words...)
		require.Equal(r, want, describe(t, rows))
	})
}

func TestAPieceWhoseIDIsMissingIsNoPiece(t *testing.T) {
	vocabulary, err := NewVocabulary([]string{"a", "ab", "##b"}, []int64{0, Missing, -2})
	require.NoError(t, err)
	rows, err := vocabulary.Cut(&Options{Spelling: spelling, MaxBytesPerWord: 8}, []string{"ab"})
	require.NoError(t, err)
	require.Equal(t, []string{"a:0-1 ##b:1-2"}, describe(t, rows))
}
