package optimize

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// transformerFixtures counts what optimising each gives. A guard is an If that checks shapes before a fused op.
// Only a layer that reads a float input needs one, since nothing else checks that input's width.
var transformerFixtures = map[string]struct{ attentions, norms, guards int }{
	"hugging_face_layers": {3, 9, 0},
	"keras_hub_layers":    {3, 7, 3},
	"newest_layers":       {5, 2, 3},
}

func TestTransformerLayersAreFused(t *testing.T) {
	for name, want := range transformerFixtures {
		fast, done := harness.Optimized(t, harness.Load(t, name))
		require.Empty(t, done.Unfused, name)
		g := graph.New(harness.ReadModel(t, fast.Model).GetMetaGraphs()[0])
		ops := g.Ops()
		require.Equal(t, []int{want.attentions, want.norms, want.guards}, []int{ops["Opbridge>Attention"], ops["Opbridge>LayerNorm"], ops["StatelessIf"]}, name)
		for _, node := range g.Main().Nodes() {
			require.NotContains(t, []string{"MatMul", "Rsqrt", "Softmax"}, node.Op(), name)
		}

		_, again := harness.Optimized(t, fast)
		require.Empty(t, again.Fused, "a guard is not guarded again")
	}
}

func TestFusedTransformerLayersGiveStockResults(t *testing.T) {
	for name := range transformerFixtures {
		path := harness.Load(t, name).Model
		stock := harness.ServeNatively(t, path)
		fast := harness.ServeNatively(t, path, savedmodel.WithOptimization())
		for key := range stock.Info().Signatures {
			for _, size := range [][2]int{{1, 1}, {3, 5}, {2, 40}} {
				want, err := stock.Call(t.Context(), key, fusionInputs(t, size[0], size[1]))
				require.NoError(t, err)
				got, err := fast.Call(t.Context(), key, fusionInputs(t, size[0], size[1]))
				require.NoError(t, err)
				require.Equal(t, want["y"].Shape(), got["y"].Shape())
				wanted, err := inference.Values[float32](want["y"])
				require.NoError(t, err)
				values, err := inference.Values[float32](got["y"])
				require.NoError(t, err)
				// A score that has a penalty of 10⁴ is rounded to 10⁻³.
				require.InDeltaSlice(t, wanted, values, 1e-3, "%s of %s, on %v", key, name, size)
			}
		}
	}
}

func TestServingIsStrictOnlyWithFusionsThatTrustShapes(t *testing.T) {
	fast, _ := harness.Optimized(t, harness.Load(t, "newest_layers"))
	inputs := fusionInputs(t, 3, 2)
	var rows inference.Tensor
	rows.SetCore(tensor.Value{Elements: tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{3, 2, 8}, Data: make([]byte, 3*2*8*4)}})
	inputs["x"] = rows
	for _, isOld := range []bool{false, true} {
		path := fast.Edit(t, func(model *tfpb.SavedModel) {
			meta := model.GetMetaGraphs()[0]
			meta.GetSignatureDef()["serving_default"].GetInputs()["x"].TensorShape = tfpb.Shape([]int64{1, -1, 8})
			for _, node := range graph.New(meta).Defs() {
				if isOld {
					delete(node.GetAttr(), "centre")
				}
			}
		})
		_, err := harness.ServeNatively(t, path).Call(t.Context(), "serving_default", inputs)
		require.Equal(t, isOld, err != nil, "%v", err)
	}
}
