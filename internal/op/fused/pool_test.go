package fused_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func poolCall(w window, reduction string, x tensor.Tensor) call {
	attrs := w.attrs()
	delete(attrs, "dilations")
	attrs["reduction"], attrs["size"] = tfpb.StringAttr(reduction), ints(w.taps[:]...)
	return call{fused.Pool, attrs, []tensor.Tensor{x}}
}

func pool(w window, reduction string, x tensor.Tensor) (call, reference) {
	want := reference{shape: w.result(x.Shape, x.Shape[3])}
	for i := range count(want.shape) {
		position := positionOf(want.shape, i)
		var values []float64
		w.visit(x.Shape, position, func(_, pixel int64) { values = append(values, x.Float(int(pixel*x.Shape[3]+position[3]))) })
		if !w.same {
			values = append(values, make([]float64, int(w.taps[0]*w.taps[1])-len(values))...)
		}
		largest, sum, magnitude, n := math.Inf(-1), 0.0, 0.0, float64(len(values))
		for _, value := range values {
			largest, sum, magnitude = max(largest, value), sum+value, magnitude+math.Abs(value)
		}
		if reduction == "max" {
			want.add(largest, 0)
		} else {
			want.add(sum/n, (n+2)*unit*magnitude/n)
		}
	}
	return poolCall(w, reduction, x), want
}

func TestPoolMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		w := s.window()
		w.dilations = [2]int64{1, 1}
		c, want := pool(w, pick(s, "max", "mean"), s.normal(-1, 1, s.images(w, s.size(4, 40, 90))...))
		c.gives(t, want)
	})
}

func TestPoolAtScale(t *testing.T) {
	for _, reduction := range []string{"max", "mean"} {
		c, want := pool(square(3, 2), reduction, seeded(1).normal(0, 1, 3, 41, 38, 70))
		c.givesAtScale(t, want)
	}
}

// What MaxPool makes of NaN depends on where it is, and on oneDNN.
func TestPoolKeepsNaNWhereverItIs(t *testing.T) {
	c, want := pool(square(3, 1), "max", floats([]int64{1, 1, 6, 1}, 1, 2, math.NaN(), 3, 1, 0))
	want.holds(t, c.result(t, native), 1, c.op)
}

func TestPoolTakesHugeEmptyImages(t *testing.T) {
	for _, images := range [][]int64{{huge, 0, 5, 2}, {0, 3, 3, huge}, {huge, 3, 3, 0}} {
		c, want := pool(square(3, 2), "mean", zeros(images...))
		c.gives(t, want)
	}
}

func TestPoolRefusesBadShapesAndSizes(t *testing.T) {
	w := square(3, 1)
	w.same = false
	poolCall(w, "max", zeros(4, 4, 2)).refuses(t, "x must have shape [batch, height, width, channels], but has [4 4 2]")
	poolCall(w, "max", zeros(1, 1, 4, 2)).refuses(t, "a window of [3 3] does not fit x, of shape [1 1 4 2]")
	for _, way := range ways {
		_, err := poolCall(square(0, 1), "max", zeros(1, 4, 4, 2)).run(t, way)
		require.ErrorContains(t, err, "size must be 2 numbers from 1 to 65536, but is [0 0]", way)
	}
}
