package wheels

import (
	"flag"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestEachReleasesBertTokenizerIsJoinedAndKeepsItsResults(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20181011"))
	for _, python := range []string{"2.8", "export", "newest"} {
		t.Run(python, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), python)
			harness.Output(t, "", "env", "-u", "LD_LIBRARY_PATH", harness.Script(t, "python.sh", python), "tokenizer_models.py", out)
			compareJoined(t, filepath.Join(out, "model"))
		})
	}
}

func compareJoined(t *testing.T, dir string) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("OPBRIDGE_LIBRARY_PATH", filepath.Dir(harness.Library(t)))
	optimized, err := savedmodel.Optimize(t.Context(), dir, filepath.Join(t.TempDir(), "optimized"))
	require.NoError(t, err)
	unjoined := harness.ServeUnjoined(t, dir)
	signatures := slices.Sorted(maps.Keys(unjoined.Info().Signatures))
	const checksOfASplit = 9
	assertions := harness.RunnableOps(t, unjoined.Info().Dir)["If"]

	var joined []*inference.Model
	for _, dir := range []string{dir, optimized.Dir} {
		model := harness.Serve(t, dir, nil)
		ops := harness.RunnableOps(t, model.Info().Dir)
		require.Equal(t, len(signatures)-1, ops[text.BertTokenizeOp], "all but the one with a mutable table")
		require.Equal(t, 2, ops["StaticRegexReplace"]-2*ops[text.MakeLexiconOp], "that one's")
		require.LessOrEqual(t, ops["If"], assertions-checksOfASplit*ops[text.BertTokenizeOp])
		joined = append(joined, model)
	}
	rapid.Check(t, func(t *rapid.T) {
		texts := harness.Texts.Draw(t, "texts")
		for _, model := range joined {
			for _, signature := range signatures {
				harness.RequireSameTokens(t, unjoined, model, signature, texts)
			}
		}
	})
}
