package wheels

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// fusedOps has, for each model of tests/bench/models.py, the fused ops that it must run.
var fusedOps = map[string][]string{
	"minilm":          {"Attention", "LayerNorm", "PackedDense"},
	"distilgpt2":      {"Attention", "LayerNorm", "PackedDense"},
	"vit":             {"Attention", "LayerNorm", "PackedDense", "Conv"},
	"resnet50":        {"Conv", "Pool"},
	"mobilenet_v2":    {"Conv", "SeparableConv"},
	"mobilenet_v3":    {"Conv", "SeparableConv"},
	"efficientnet_b0": {"Conv", "SeparableConv"},
	"bilstm":          {"LSTM"},
	"ranker":          {"Embeddings", "PackedDense"},
}

// replaced matches the stock ops, and oneDNN's forms of them, that none of those may still run.
var replaced = regexp.MustCompile(`MatMul|Einsum|Conv2[Dd]|BatchNorm|LoopCond|ReadVariableOp|ResourceGather`)

func TestOptimisedRealModelsGiveStockResults(t *testing.T) {
	models := harness.Script(t, "bench-models.sh")
	for name, fused := range fusedOps {
		t.Run(name, func(t *testing.T) {
			stock, optimized := filepath.Join(models, name, "model"), t.TempDir()
			result := harness.Command(t, nil, "optimize", stock, optimized)
			require.Zero(t, result.Code, result)

			calls, _ := filepath.Glob(filepath.Join(models, name, "*/work.json"))
			require.NotEmpty(t, calls)
			for _, call := range calls {
				inputs := filepath.Dir(call)
				got, ran := runOn(t, optimized, inputs, "--mode", "native", "--repeat", "1")
				for _, op := range fused {
					assert.Contains(t, ran, "Opbridge>"+op)
				}
				for _, op := range ran {
					assert.NotRegexp(t, replaced, op)
				}
				wanted, _ := runOn(t, stock, inputs, "--mode", "none")
				for key, want := range wanted {
					require.Equal(t, want.Shape, got[key].Shape, key)
					var worst, largest float64
					for i := range want.Len() {
						worst, largest = max(worst, math.Abs(got[key].Float(i)-want.Float(i))), max(largest, math.Abs(want.Float(i)))
					}
					assert.True(t, worst < 1e-4*largest, "at %s, %s differs by %g, and reaches %g", filepath.Base(inputs), key, worst, largest)
				}
			}
		})
	}
}

// runOn returns a model's outputs for a folder of inputs and, with --repeat, the ops that ran.
func runOn(t *testing.T, model, inputs string, flags ...string) (outputs map[string]tensor.Tensor, ran []string) {
	out := t.TempDir()
	args := append([]string{"run", model, "--json", "--out", out}, flags...)
	files, _ := filepath.Glob(filepath.Join(inputs, "*.npy"))
	for _, file := range files {
		args = append(args, "--input", strings.TrimSuffix(filepath.Base(file), ".npy")+"="+file)
	}
	result := harness.Command(t, nil, args...)
	require.Zero(t, result.Code, result)
	var report struct {
		Timing struct{ Ops []struct{ Op string } }
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report), result)
	for _, timed := range report.Timing.Ops {
		ran = append(ran, timed.Op)
	}

	written, err := os.ReadDir(out)
	require.NoError(t, err)
	require.NotEmpty(t, written)
	outputs = map[string]tensor.Tensor{}
	for _, file := range written {
		outputs[file.Name()], err = tensorfile.Decode(harness.Read(t, out, file.Name()), tfpb.DataType_DT_FLOAT)
		require.NoError(t, err)
	}
	return outputs, ran
}
