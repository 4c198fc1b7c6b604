//go:build slow

package optimize

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestGraphsThatShareACheckpointEachKeepTheirWeights(t *testing.T) {
	fast := optimize(t, rotations(t, 80, 3, "serve", "train"))
	for i, variables := range []int{0, 1} {
		meta := harness.ReadModel(t, fast).GetMetaGraphs()[i]
		require.Equal(t, variables, graph.New(meta).Ops()["VarHandleOp"])
		requireRotated(t, fast, 80, 3, "--tags", meta.GetMetaInfoDef().GetTags()[0], "--signature", "serving_default")
	}
}

func TestADamagedOptimizedCopyIsMadeAgain(t *testing.T) {
	cache := t.TempDir()
	model, env := rotations(t, 80, 2, "serve"), []string{"XDG_CACHE_HOME=" + cache}
	run := func() harness.Result {
		return harness.Command(t, env, "run", model, "--optimize", "--input", "x=[["+strings.Repeat("1,", 79)+"2]]")
	}
	want := run()
	require.Contains(t, want.Stderr, "Fused Opbridge>PackedDense ×2", want)
	shards, _ := filepath.Glob(filepath.Join(cache, "opbridge/models/*/variables/variables.data-*"))
	require.Len(t, shards, 1)
	require.NoError(t, os.Truncate(shards[0], 100))
	require.Equal(t, want.Stdout, run().Stdout)
}
