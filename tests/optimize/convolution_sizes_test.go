//go:build slow

package optimize

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var convolutionFixtures = []string{"keras2_convolutions", "keras3_convolutions"}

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
	for _, name := range convolutionFixtures {
		path := harness.Root(t, "tests/fixtures", name, "model")
		stock := harness.ServeNatively(t, path)
		fast := harness.ServeNatively(t, path, savedmodel.WithOptimization())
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
}
