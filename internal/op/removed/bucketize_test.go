package removed_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	_ "github.com/opbridge-go/opbridge/internal/op/removed"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const (
	bucketize = "BoostedTreesBucketize"
	features  = 2
)

// ways returns a step that runs the composition and, if TensorFlow still has its own kernel, a step that runs that.
func ways(t *testing.T) map[string]*capi.Step {
	rt, err := capi.Open()
	require.NoError(t, err)
	op, attrs := catalog.Lookup(bucketize), catalog.Attrs{"num_features": tfpb.IntAttr(features)}
	require.True(t, op.Accepts(rt.OpDef(bucketize)))
	composed, err := op.Compose(attrs, rt.OpDef)
	require.NoError(t, err)
	graph, feeds, fetches := composed.Standalone()
	kernels, err := rt.Kernels(bucketize)
	require.NoError(t, err)
	require.Equal(t, rt.Version == "2.8.0", len(kernels) > 0)
	if len(kernels) > 0 {
		graph.Node = append(graph.Node, &tfpb.NodeDef{Name: "kernel", Op: bucketize, Input: feeds, Attr: attrs})
	}
	session, err := rt.NewSession(graph, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	require.NoError(t, err)
	t.Cleanup(session.Close)

	steps := map[string]*capi.Step{}
	steps["composition"], err = session.Step(feeds, fetches)
	require.NoError(t, err)
	if len(kernels) > 0 {
		steps["kernel"], err = session.Step(feeds, []string{"kernel:0", "kernel:1"})
		require.NoError(t, err)
	}
	return steps
}

func floats(shape []int64, values ...float64) tensor.Tensor {
	made := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: shape}
	for _, value := range values {
		made.AppendFloat(value)
	}
	return made
}

// bucketOf is the reference: a binary search for the first boundary that is not below the value.
func bucketOf(value float64, boundaries []float64) int64 {
	first := 0
	for count := len(boundaries); count > 0; {
		if half := count / 2; boundaries[first+half] < value {
			first, count = first+half+1, count-half-1
		} else {
			count = half
		}
	}
	return int64(max(min(first, len(boundaries)-1), 0))
}

func TestBucketizeMatchesTheKernelAndTheReference(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20220202"))
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	steps := ways(t)
	// The choices are few, so that a value often equals a boundary, and boundaries often repeat.
	number := rapid.SampledFrom([]float64{math.Inf(-1), -2, math.Copysign(0, -1), 0, 0.5, 1, 1.5, 3, math.MaxFloat32, math.Inf(1), math.NaN()})
	rapid.Check(t, func(t *rapid.T) {
		inputs, want := make([]tensor.Tensor, 2*features), make([][]int64, features)
		for i := range features {
			rows := rapid.IntRange(0, 9).Draw(t, "rows")
			shape := append([]int64{int64(rows)}, rapid.SliceOfN(rapid.Int64Range(1, 3), 0, 2).Draw(t, "more dimensions")...)
			size := 1
			for _, dim := range shape {
				size *= int(dim)
			}
			values := rapid.SliceOfN(number, size, size).Draw(t, "values")
			boundaries := rapid.SliceOfN(number, 0, 8).Draw(t, "boundaries")
			if rapid.Bool().Draw(t, "sorted") {
				slices.Sort(boundaries)
			}
			inputs[i], inputs[features+i] = floats(shape, values...), floats([]int64{int64(len(boundaries))}, boundaries...)
			for _, value := range values[:rows] {
				want[i] = append(want[i], bucketOf(value, boundaries))
			}
		}
		for way, step := range steps {
			outputs, err := step.Run(inputs)
			require.NoError(t, err, way)
			for i, output := range outputs {
				require.Equal(t, tfpb.DataType_DT_INT32, output.Type, way)
				require.Equal(t, inputs[i].Shape[:1], output.Shape, way)
				for j, bucket := range want[i] {
					require.Equal(t, bucket, output.Int(j), fmt.Sprintf("%s: value %d of feature %d", way, j, i))
				}
			}
		}
	})
}

func TestOnlyTheFirstBoundariesMustBeAVector(t *testing.T) {
	vector, matrix := floats([]int64{2}, 1, 2), floats([]int64{2, 1}, 1, 2)
	for way, step := range ways(t) {
		_, err := step.Run([]tensor.Tensor{vector, vector, matrix, vector})
		require.ErrorContains(t, err, "Buckets should be flat vectors", way)
		outputs, err := step.Run([]tensor.Tensor{vector, vector, vector, matrix})
		require.NoError(t, err, way)
		require.Equal(t, outputs[0], outputs[1], way)
	}
}
