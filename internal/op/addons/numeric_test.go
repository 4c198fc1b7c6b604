package addons_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/isatest"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// huge is a dimension that only an empty tensor can have.
const huge = int64(1) << 40

// rounding is the tolerance for a few roundings of an exact sum.
var rounding = map[tfpb.DataType]tolerance{f16: {1e-3, 1e-6}, f32: {1e-6, 1e-6}, f64: {1e-15, 1e-15}}

// eighths returns multiples of 1/8 from low to 2, whose products add up exactly in
// any order. A share of them are NaN or infinite instead.
func eighths(random *rand.Rand, dtype tfpb.DataType, low, share float64, shape ...int64) tensor.Tensor {
	return fill(dtype, shape, func(int) float64 {
		value := low + float64(random.IntN(int(8*(2-low))+1))/8
		if random.Float64() < share {
			return pick(random, math.NaN(), math.Copysign(math.Inf(1), value))
		}
		return value
	})
}

// noise returns numbers from 0 to limit whose sums depend on their order.
func noise(dtype tfpb.DataType, limit float64, shape ...int64) tensor.Tensor {
	random := rand.New(rand.NewPCG(1, uint64(len(shape))))
	return fill(dtype, shape, func(int) float64 { return limit * random.Float64() })
}

// agreesOnAnyThreads requires the same bits from the native kernel on one thread and
// on several, and nearly the same from the fallback. The call should be large.
func (c call) agreesOnAnyThreads(t *testing.T, within tolerance) {
	on := func(threads int) []tensor.Tensor {
		_, err := loader.RegisterAll(loader.WithMode(loader.Native), loader.WithThreads(threads),
			loader.WithLibraryPath(filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY"))))
		require.NoError(t, err)
		outputs, err := c.run(ways["native"])
		require.NoError(t, err)
		return outputs
	}
	want := on(1)
	for i, got := range on(3) {
		requireClose(t, want[i], got, tolerance{}, c.op+" on three threads")
	}
	c.gives(t, within, want...)
}

// composesWithKnownShapes requires the native results from the composition on inputs of static
// shapes, as in a converted model, where TensorFlow infers shapes and folds constants.
func (c call) composesWithKnownShapes(t *testing.T, within tolerance) {
	if isatest.NativeOnly() {
		return
	}
	want, err := c.run(ways["native"])
	require.NoError(t, err)
	alone, feeds, _ := c.graph(ways["native"])
	op, attrs := catalog.Lookup(ways["native"]+c.op), alone.GetNode()[len(feeds)].GetAttr()
	composition, err := op.Compose(attrs, rt.OpDef)
	require.NoError(t, err)
	graph, feeds, fetches := composition.Standalone()
	for i, input := range c.inputs {
		graph.Node[i].Attr["shape"] = &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: tfpb.Shape(input.Shape)}}
	}
	session, err := rt.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	require.NoError(t, err)
	defer session.Close()
	step, err := session.Step(feeds, fetches)
	require.NoError(t, err)
	got, err := step.Run(c.inputs)
	require.NoError(t, err)
	for i := range want {
		requireClose(t, want[i], got[i], within, c.op+" with known shapes")
	}
}
