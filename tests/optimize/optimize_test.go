// Package optimize tests that optimised models have their fused ops, and give stock results.
package optimize

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// This process has our native kernels. A test of the fallback, or of stock TensorFlow, needs another.
func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }

// fusedInFixture counts the fused ops that optimising tests/fixtures/fusion gives.
var fusedInFixture = map[string]int{
	"Opbridge>Attention": 9, "Opbridge>BiasActivation": 9, "Opbridge>Dense": 39, "Opbridge>LayerNorm": 13,
}

// fusedNodes counts the nodes of each fused op in the graph that a prepared model loads.
func fusedNodes(t *testing.T, model *savedmodel.Model) map[string]int {
	counts := graph.New(harness.ReadModel(t, model.Dir).GetMetaGraphs()[0]).Ops()
	maps.DeleteFunc(counts, func(op string, _ int) bool { return fusedInFixture[op] == 0 })
	return counts
}

func TestOptimizeSaysWhatItDid(t *testing.T) {
	fixture, out := harness.Load(t, "fusion"), filepath.Join(t.TempDir(), "fast")
	before := harness.Read(t, fixture.Model, "saved_model.pb")
	optimize := func(args ...string) harness.Result {
		return harness.Command(t, []string{"OPBRIDGE_TF=/nowhere"}, append([]string{"optimize"}, args...)...)
	}

	result := optimize(fixture.Model, out, "--json")
	var done savedmodel.Optimization
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &done), result)
	require.Equal(t, fusedInFixture, done.Fused)
	var left []string
	for _, unfused := range done.Unfused {
		left = append(left, fmt.Sprint(unfused.Count, " ", unfused.Kind, ": ", unfused.Reason))
	}
	require.ElementsMatch(t, []string{
		"1 gelu: it is under jit_compile",
		"1 gelu: its constants or its factors are not those of the formula",
		"1 mish: a result from its middle is used elsewhere",
		"1 layer norm: it normalises over more than the last axis, or over another",
	}, left)
	require.Equal(t, before, harness.Read(t, fixture.Model, "saved_model.pb"))

	result = optimize(fixture.Model, out)
	require.Equal(t, 1, result.Code, result)
	require.Contains(t, result.Stderr, "--overwrite")
	result = optimize(fixture.Model, out, "--overwrite")
	require.Contains(t, result.Stdout, "Fused Opbridge>Attention ×9\n", result)
	require.Regexp(t, `Left gelu ×1, as at \S+: it is under jit_compile\n`, result.Stdout)

	result = optimize(out, filepath.Join(t.TempDir(), "again"))
	require.Contains(t, result.Stdout, "There was nothing to fuse\n", result)
}

// fusionInputs returns sentences of which the first has no padding, and the last is wholly masked.
func fusionInputs(t *testing.T, batch, tokens int) map[string]inference.Tensor {
	const width = 8
	x, mask := make([]float32, batch*tokens*width), make([]int32, batch*tokens)
	for i := range x {
		x[i] = float32(2 * math.Sin(float64(i*i)))
	}
	for i := range mask {
		if row := i / tokens; row == 0 || row < batch-1 && i%3 > 0 {
			mask[i] = 1
		}
	}
	xs, err := inference.NewTensor(x, int64(batch), int64(tokens), width)
	require.NoError(t, err)
	masks, err := inference.NewTensor(mask, int64(batch), int64(tokens))
	require.NoError(t, err)
	return map[string]inference.Tensor{"x": xs, "mask": masks}
}

func TestAnOptimizedModelGivesStockResults(t *testing.T) {
	path := harness.Root(t, "tests/fixtures/fusion/model")
	stock := harness.ServeNatively(t, path)
	require.Empty(t, fusedNodes(t, stock.Info()), "nothing is optimised unasked")
	require.Nil(t, stock.Info().Report.Fusion)

	fast := harness.ServeNatively(t, path, savedmodel.WithOptimization())
	require.Equal(t, fusedNodes(t, fast.Info()), fast.Info().Report.Fusion.Fused)
	for op, count := range fusedInFixture {
		// Without XLA, jit_compile is taken off, and what was under it is fused too.
		require.GreaterOrEqual(t, fast.Info().Report.Fusion.Fused[op], count)
		require.Equal(t, loader.ProviderNative, harness.Provider(t, fast.Info().Report, op))
	}

	// compare returns a sample of the results.
	compare := func(batch, tokens int) []float32 {
		values := func(model *inference.Model) (map[string][]float32, map[string][]int64) {
			outputs, err := model.Call(t.Context(), "serving_default", fusionInputs(t, batch, tokens))
			require.NoError(t, err)
			all, shapes := map[string][]float32{}, map[string][]int64{}
			for key, output := range outputs {
				all[key], err = inference.Values[float32](output)
				require.NoError(t, err)
				shapes[key] = output.Shape()
			}
			return all, shapes
		}
		want, wantShapes := values(stock)
		got, gotShapes := values(fast)
		require.Equal(t, wantShapes, gotShapes)
		for key := range want {
			require.InDeltaSlice(t, want[key], got[key], 1e-5, "%s of %d×%d", key, batch, tokens)
		}
		return got["hf_bert"]
	}
	compare(1, 2)
	compare(0, 5)
	before := compare(7, 8)
	for _, model := range []*inference.Model{stock, fast} {
		_, err := model.Call(t.Context(), "halve", nil)
		require.NoError(t, err)
	}
	require.NotEqual(t, before, compare(7, 8), "the variables have new values")
}

func TestNothingIsFusedWithoutNativeKernels(t *testing.T) {
	harness.Fresh(t, func() {
		for cause, opts := range map[string][]loader.Option{
			"there are no native kernels": nil,
			"the mode is fallback":        {harness.WithOurs(t), loader.WithMode(loader.Fallback)},
		} {
			model, err := savedmodel.Prepare(t.Context(), harness.Root(t, "tests/fixtures/fusion/model"), append(opts, savedmodel.WithOptimization())...)
			require.NoError(t, err)
			require.Empty(t, fusedNodes(t, model))
			require.Empty(t, model.Report.Fusion.Fused)
			require.Contains(t, model.Report.Fusion.Skipped, cause)
		}
	})
}

func TestRunOptimizesTimesAndCompares(t *testing.T) {
	fixture := harness.Load(t, "fusion")
	result := fixture.Run(t, nil, fixture.Model, "--optimize", "--repeat", "3", "--expect", filepath.Join(fixture.Dir, "expected"), "--json")
	require.Contains(t, result.Stderr, "Fused Opbridge>Dense ×39\n")
	var printed struct {
		Differences map[string]float64
		Timing      struct {
			Calls  int
			Median float64 `json:"p50_ms"`
			Ops    []struct {
				Op    string
				Nodes int
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed), result)
	require.Len(t, printed.Differences, len(fixture.Expected))
	require.Equal(t, 3, printed.Timing.Calls)
	require.Positive(t, printed.Timing.Median)

	nodes, ran := map[string]int{}, ""
	for _, op := range printed.Timing.Ops {
		nodes[op.Op], ran = op.Nodes, ran+" "+op.Op
	}
	require.Equal(t, fusedInFixture["Opbridge>Attention"]-1, nodes["Opbridge>Attention"], "one is in the other signature")
	// TensorFlow, or oneDNN, still gives a flat layer its relu and a convolution its bias.
	require.Regexp(t, `_\w*FusedMatMul`, ran)
	require.Regexp(t, `_\w*FusedConv2D`, ran)
}

func TestRunFailsOnOtherOutputsThanExpected(t *testing.T) {
	mish, expected := harness.Load(t, "mish"), t.TempDir()
	run := func(flags ...string) harness.Result {
		return harness.Command(t, nil, slices.Concat([]string{"run", mish.Model, "--input", "x=[[0, 100, 200]]"}, flags)...)
	}
	require.NoError(t, os.Rename(harness.NPYOf(t, mish.Expected["y"].Type, "[[0, 100, 201]]"), filepath.Join(expected, "y.npy")))
	result := run("--expect", expected)
	require.Equal(t, 1, result.Code, result)
	require.Contains(t, result.Stderr, "1 of 3 values differ; the first, number 2, is 200 in place of 201")

	for _, flags := range [][]string{{"--repeat", "-1"}, {"--atol", "NaN"}, {"--optimize", "--mode", "none"}} {
		result := run(flags...)
		require.Equal(t, 2, result.Code, result)
		require.Contains(t, result.Stderr, flags[0])
	}
}
