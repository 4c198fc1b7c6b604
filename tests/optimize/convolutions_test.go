package optimize

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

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

		require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, done.Dir)), name)
	}
}
