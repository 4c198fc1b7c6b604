package fused_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func depthwise(w window, activation string, x, weights, bias tensor.Tensor) (call, reference) {
	channels := int64(count(weights.Shape[2:]))
	xs, ws, multiplier := exactly(x).values, exactly(weights).values, channels/x.Shape[3]
	want := reference{shape: w.result(x.Shape, channels)}
	for i := range count(want.shape) {
		position, sum := positionOf(want.shape, i), channel(bias, i)
		magnitude := math.Abs(sum)
		w.visit(x.Shape, position, func(tap, pixel int64) {
			term := xs[pixel*x.Shape[3]+position[3]/multiplier] * ws[tap*channels+position[3]]
			sum, magnitude = sum+term, magnitude+math.Abs(term)
		})
		want.add(activated(activation, sum, float64(w.taps[0]*w.taps[1]+2)*unit*magnitude))
	}
	attrs := w.attrs()
	attrs["activation"] = tfpb.StringAttr(activation)
	return call{fused.DepthwiseConv, attrs, []tensor.Tensor{x, weights, bias}}, want
}

func TestDepthwiseConvMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		w, channels, multiplier := s.window(), max(s.size(4, 40, 70), 1), pick[int64](s, 1, 1, 1, 2, 3)
		shape := append(w.taps[:], pick(s, []int64{channels, multiplier}, []int64{channels * multiplier})...)
		c, want := depthwise(w, pick(s, activations...),
			s.normal(0, 1, s.images(w, channels)...), s.normal(0, 1, shape...), s.scalarOr(channels*multiplier))
		c.gives(t, want)
	})
}

func TestDepthwiseConvOfEveryWidthOfTile(t *testing.T) {
	s := seeded(1)
	for _, w := range []window{square(3, 1), square(3, 2), square(5, 1), square(5, 2), square(7, 1), square(4, 1)} {
		for width := range int64(19) {
			c, want := depthwise(w, "relu6", s.normal(0, 1, 1, 2, width, 19), s.normal(0, 1, w.taps[0], w.taps[1], 19, 1), s.normal(0, 1, 19))
			want.holds(t, c.result(t, native), 1, c.op)
		}
	}
}

func TestDepthwiseConvAtScale(t *testing.T) {
	s := seeded(2)
	dilated := square(3, 1)
	dilated.dilations = [2]int64{2, 3}
	for _, w := range []window{square(3, 2), dilated} {
		c, want := depthwise(w, "swish", s.normal(0, 1, 2, 9, 19, 531), s.normal(0, 1, 3, 3, 531, 1), s.normal(0, 1, 531))
		c.givesAtScale(t, want)
	}
}

func TestDepthwiseConvKeepsNaNInItsWindowsAndChannel(t *testing.T) {
	x := make([]float64, 9*17)
	x[3*17+2] = math.NaN()
	c, want := depthwise(square(3, 1), "none", floats([]int64{1, 1, 9, 17}, x...), constant(1, 3, 3, 17, 1), zeros())
	c.gives(t, want)
}

func TestDepthwiseConvTakesEmptyImages(t *testing.T) {
	padded, dilated := square(3, 2), square(3, 1)
	padded.same, padded.paddings, dilated.dilations = false, [4]int64{2, 2, 0, 0}, [2]int64{2, 2}
	for _, w := range []window{padded, dilated} {
		for _, images := range [][]int64{{0, math.MaxInt32, 9, 2}, {2, 0, 5, 2}, {huge, 4, 0, 2}} {
			c, want := depthwise(w, "none", zeros(images...), constant(1, 3, 3, 2, 2), constant(1, 4))
			c.gives(t, want)
		}
	}
}

func TestDepthwiseConvRefusesBadShapes(t *testing.T) {
	of := func(inputs ...tensor.Tensor) call { return call{fused.DepthwiseConv, square(3, 1).attrs(), inputs} }
	for _, shapes := range [][2][]int64{
		{{}, {3, 3, 1, 1}}, {{4, 4, 2}, {3, 3, 2, 1}}, {{1, 4, 4, 2}, {}}, {{1, 4, 4, 2}, {3, 2}}, {{1, 4, 4, 2}, {3, 3, 4, 1}},
		{{1, 4, 4, 2}, {3, 3, 1, 2}}, {{1, 4, 4, 2}, {3, 3, 3}}, {{1, 4, 4, 2}, {0, 3, 2, 1}}, {{1, 4, 4, 0}, {3, 3, 2}},
		{{1, 4, 4, 2}, {3, 3, 2, 1, 1}},
	} {
		of(zeros(shapes[0]...), zeros(shapes[1]...), zeros()).refuses(t, "x must have shape [batch, height, width, C], and weights some "+
			"elements in [rows, columns, C, M] or [rows, columns, C * M], but they have %v and %v", shapes[0], shapes[1])
	}
	of(zeros(1, 4, 4, 2), zeros(3, 3, 2, 3), zeros(2)).refuses(t, "bias must be a scalar or have shape [6], but has [2]")
}
