package ydf

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/forest"
)

// tests/wheels/forests compares these choices with YDF's own, but only about one forest in a hundred reaches some of them.
func TestItFindsTheVendorsEngine(t *testing.T) {
	// The mean is 0.25, the commonest colour 0, and the flag mostly false. Each split says that a missing value fails.
	var (
		high, low     = splitOn(number, isHigher, message(1, float32(1))), splitOn(number, isHigher, message(1, float32(0)))
		rare, common  = splitOn(colour, inList, message(1, 1)), splitOn(colour, inList, message(1, 0))
		oblique, gaps = splitOn(number, isOblique, message(1, number, 2, float32(1))), splitOn(number, isMissing, nil)
		end           = leaf(0)
	)
	chain := func(splits ...[]byte) [][]byte { return append(splits, slices.Repeat([][]byte{end}, len(splits)+1)...) }
	for name, test := range map[string]struct {
		nodes       [][]byte
		want        engine
		quickScorer bool
	}{
		"as the stand-ins go":      {chain(high, rare, splitOn(flag, isTrue, nil)), engine{}, true},
		"against the mean":         {chain(high, low), engine{keepsMissing: true}, true},
		"against the commonest":    {chain(common), engine{slow: true}, false},
		"under an oblique split":   {chain(oblique, low, common), engine{}, false},
		"beside an oblique split":  {[][]byte{high, oblique, end, high, end, end, common, end, end}, engine{slow: true}, false},
		"a split on being missing": {chain(gaps), engine{}, false},
		"64 leaves":                {chain(slices.Repeat([][]byte{high}, 63)...), engine{}, true},
		"65 leaves":                {chain(slices.Repeat([][]byte{high}, 64)...), engine{}, false},
	} {
		const poisson, linkWord = 7, 11
		s := boosted()
		s.nodes, s.header, s.learner = test.nodes, append(s.header, message(2, regression)...), append(s.learner, message(3, poisson, 9, 1)...)
		files := folder{assets: s.assets()}
		d, err := describe(files)
		require.NoError(t, err, name)
		r, err := readTrees(t.Context(), files, d, engine{})
		require.NoError(t, err, name)
		require.Equal(t, test.want, r.found, name)

		// Only QuickScorer skips the link function of a Poisson loss when asked for logits, so
		// the link shows which engine was found.
		link := map[bool]forest.Link{true: forest.Identity, false: forest.Exp}[test.quickScorer]
		require.Equal(t, link, forest.Link(wordsOf(t, files.assets)[linkWord]), name)
	}
}
