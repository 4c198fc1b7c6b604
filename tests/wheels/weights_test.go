package wheels

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestFoldedWeightsAnswerAsPythonDoes(t *testing.T) {
	saved := saveWithEach(t, "weights_models", "2.8", "newest")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, dir := range saved {
		t.Run(name, func(t *testing.T) {
			fast := optimized(t, filepath.Join(dir, "model"))
			replay(t, fast, filepath.Join(dir, "calls.json"))
			replay(t, optimized(t, fast), filepath.Join(dir, "calls.json"))

			for _, node := range graph.New(harness.ReadModel(t, fast).GetMetaGraphs()[0]).Main().Nodes() {
				if node.Op() == "VarHandleOp" || node.Op() == "VariableV2" {
					assert.Regexp(t, `stays|^opbridge_weight`, node.Name())
				}
			}
			if before := elements(t, filepath.Join(dir, "model")); before > 1 {
				assert.LessOrEqual(t, elements(t, fast), before*11/10, "the weights are held once")
			}
		})
	}
}

func optimized(t *testing.T, model string) string {
	done, err := savedmodel.Optimize(t.Context(), model, filepath.Join(t.TempDir(), "fast"))
	require.NoError(t, err)
	return done.Dir
}

// elements counts those in a model's checkpoint.
func elements(t *testing.T, model string) (total int) {
	saved, err := checkpoint.Open(filepath.Join(model, "variables/variables"))
	if err != nil {
		return 0
	}
	for _, entry := range saved.Entries() {
		count, err := tensor.Count(entry.Shape)
		require.NoError(t, err)
		total += count
	}
	return total
}
