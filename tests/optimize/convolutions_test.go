package optimize

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var convolutionFixtures = []string{"keras2_convolutions", "keras3_convolutions"}

func TestConvolutionsAreFusedWithAllAroundThem(t *testing.T) {
	for name, convolutions := range map[string]int{"keras2_convolutions": 25, "keras3_convolutions": 26} {
		fixture := harness.Load(t, name)
		done, err := savedmodel.Optimize(t.Context(), fixture.Model, filepath.Join(t.TempDir(), "fast"))
		require.NoError(t, err)
		require.Empty(t, done.Unfused, name)
		require.Equal(t, map[string]int{
			"Opbridge>Conv": convolutions, "Opbridge>DepthwiseConv": 5, "Opbridge>SeparableConv": 1,
			"Opbridge>Pool": 3, "Opbridge>ScaleShift": 3, "Opbridge>SpatialMean": 5,
		}, done.Fused, name)
		left := map[string]int{}
		for _, node := range graph.New(harness.ReadModel(t, done.Dir).GetMetaGraphs()[0]).Main().Nodes() {
			left[node.Op()]++
		}
		for _, op := range []string{
			"BatchToSpaceND", "BiasAdd", "Conv2D", "DepthwiseConv2dNative", "FusedBatchNormV3", "Mean", "Relu", "Relu6", "Sigmoid", "Transpose",
		} {
			require.Zero(t, left[op], "%s in %s", op, name)
		}

		for _, mode := range []string{"native", "fallback"} {
			result := fixture.Run(t, nil, done.Dir, "--mode", mode, "--expect", filepath.Join(fixture.Dir, "expected"))
			require.Contains(t, result.Stdout, "The outputs are as expected", result)
		}
	}
}

func TestFusedConvolutionsGiveStockResultsAtOtherSizes(t *testing.T) {
	waves := func(shape ...int64) inference.Tensor {
		values := make([]float32, tensor.Elements(shape))
		for i := range values {
			values[i] = float32(2 * math.Sin(float64(i*i)))
		}
		tensor, err := inference.NewTensor(values, shape...)
		require.NoError(t, err)
		return tensor
	}
	harness.Fresh(t, func() {
		for _, name := range convolutionFixtures {
			path := harness.Root(t, "tests/fixtures", name, "model")
			stock := harness.Serve(t, path, &inference.Options{Loader: []loader.Option{harness.WithOurs(t)}})
			fast := harness.Serve(t, path, &inference.Options{Loader: []loader.Option{harness.WithOurs(t), savedmodel.WithOptimization()}})
			for _, size := range [][3]int64{{1, 3, 4}, {3, 18, 11}} {
				inputs := map[string]inference.Tensor{"x": waves(size[0], size[1], size[2], 4), "steps": waves(size[0], size[1], 4)}
				want, err := stock.Call(t.Context(), "serving_default", inputs)
				require.NoError(t, err)
				got, err := fast.Call(t.Context(), "serving_default", inputs)
				require.NoError(t, err)
				for key := range want {
					require.Equal(t, want[key].Shape(), got[key].Shape(), "%s of %s at %v", key, name, size)
					wanted, err := inference.Values[float32](want[key])
					require.NoError(t, err)
					values, err := inference.Values[float32](got[key])
					require.NoError(t, err)
					require.InDeltaSlice(t, wanted, values, 2e-5, "%s of %s at %v", key, name, size)
				}
			}
		}
	})
}
