package optimize

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var recurrentFixtures = []string{"recurrent_keras2", "recurrent_keras3"}

func TestRecurrentLayersAndEmbeddingsAreFused(t *testing.T) {
	for _, name := range recurrentFixtures {
		fixture := harness.Load(t, name)
		done, err := savedmodel.Optimize(t.Context(), fixture.Model, filepath.Join(t.TempDir(), "fast"))
		require.NoError(t, err)
		// Each bidirectional layer is one node. The layer with relu is the only loop left.
		require.Equal(t, map[string]int{"Opbridge>Embeddings": 1, "Opbridge>GRU": 3, "Opbridge>LSTM": 3}, done.Fused, name)
		require.Len(t, done.Unfused, 1)
		require.Equal(t, "its cell is no LSTM or GRU with tanh and sigmoid", done.Unfused[0].Reason)
		ops := graph.New(harness.ReadModel(t, done.Dir).GetMetaGraphs()[0]).Ops()
		require.Equal(t, 1, ops["While"]+ops["StatelessWhile"], name)
	}
}

// recurrentInputs returns random inputs of some shapes, with ids from lowest up to the tables' size.
func recurrentInputs(t *testing.T, shapes map[string][]int64, lowest int) map[string]inference.Tensor {
	random := rand.New(rand.NewPCG(1, 2))
	id := func() int { return lowest + random.IntN(7-lowest) }
	return map[string]inference.Tensor{
		"x":      randomInput(t, shapes["x"], func() float32 { return float32(random.NormFloat64()) }),
		"start":  randomInput(t, shapes["start"], func() float32 { return float32(random.NormFloat64()) }),
		"words":  randomInput(t, shapes["words"], func() int32 { return int32(id() * min(random.IntN(3), 1)) }),
		"ids":    randomInput(t, shapes["ids"], func() int64 { return int64(id()) }),
		"single": randomInput(t, shapes["single"], func() float32 { return float32(id()) + 0.5 }),
	}
}

func randomInput[T inference.Element](t *testing.T, shape []int64, next func() T) inference.Tensor {
	count, err := tensor.Count(shape)
	require.NoError(t, err)
	values := make([]T, count)
	for i := range values {
		values[i] = next()
	}
	input, err := inference.NewTensor(values, shape...)
	require.NoError(t, err)
	return input
}

func TestFusedRecurrentLayersAndEmbeddingsAgreeWithStockOnOtherShapes(t *testing.T) {
	type shapes = map[string][]int64
	usual := func(batch, steps int64) shapes {
		return shapes{"x": {batch, steps, 2}, "words": {batch, steps}, "start": {batch, 3}, "ids": {batch, 3}, "single": {batch, 1}}
	}
	changed := func(name string, shape ...int64) shapes {
		all := usual(2, 5)
		maps.Copy(all, shapes{name: shape})
		return all
	}
	cases := []struct {
		shapes shapes
		lowest int
		// fails says whether stock TensorFlow refuses the inputs, for Keras 2 and for Keras 3.
		fails [2]bool
	}{
		{shapes: usual(1, 1)}, {shapes: usual(9, 70)}, {shapes: usual(0, 3)},
		{shapes: changed("x", 1, 4, 2)}, {shapes: changed("words", 1, 4)}, {shapes: changed("ids", 2, 5)},
		{shapes: changed("single", 2)}, {shapes: changed("single", 2, 1, 1)},
		{usual(9, 4), -7, [2]bool{true, false}}, {usual(9, 4), -12, [2]bool{true, true}},
		{usual(2, 0), 0, [2]bool{true, true}}, {changed("ids", 2, 2), 0, [2]bool{true, true}}, {changed("x", 2, 5, 3), 0, [2]bool{true, true}},
		{changed("words", 3, 5), 0, [2]bool{true, true}}, {changed("single", 2, 2), 0, [2]bool{true, true}},
	}
	for version, name := range recurrentFixtures {
		path := harness.Load(t, name).Edit(t, func(model *tfpb.SavedModel) {
			for _, input := range model.GetMetaGraphs()[0].GetSignatureDef()["serving_default"].GetInputs() {
				input.TensorShape = &tfpb.TensorShapeProto{UnknownRank: true}
			}
		})
		stock := harness.ServeNatively(t, path)
		fast := harness.ServeNatively(t, path, savedmodel.WithOptimization())
		require.Equal(t, loader.ProviderNative, harness.Provider(t, fast.Info().Report, "Opbridge>LSTM"))

		for _, c := range cases {
			inputs, what := recurrentInputs(t, c.shapes, c.lowest), fmt.Sprint(name, c)
			want, refusal := stock.Call(t.Context(), "serving_default", inputs)
			got, err := fast.Call(t.Context(), "serving_default", inputs)
			require.Equal(t, c.fails[version], refusal != nil, "%s: %v", what, refusal)
			require.Equal(t, c.fails[version], err != nil, "%s: %v", what, err)
			for key := range want {
				require.Equal(t, want[key].Shape(), got[key].Shape(), "%s of %s", key, what)
				wanted, err := inference.Values[float32](want[key])
				require.NoError(t, err)
				values, err := inference.Values[float32](got[key])
				require.NoError(t, err)
				require.InDeltaSlice(t, wanted, values, 1e-5, "%s of %s", key, what)
			}
		}
	}
}
