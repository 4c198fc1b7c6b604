package fused_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// separable draws a use of SeparableConv. It runs the steps one by one, holds each to its formula, and returns the last one's result.
func (s source) separable(t rapid.TB, w window, images []int64, expanded, channels int64) (call, tensor.Tensor) {
	y := s.normal(0, 1, images...)
	joined := call{fused.SeparableConv, w.attrs(), []tensor.Tensor{y, zeros(), zeros(), zeros(), zeros(), zeros(), zeros(), zeros()}}
	step := func(c call, want reference, activationAttr string, input int) {
		y = c.result(t, native)
		want.holds(t, y, 1, c.op)
		joined.attrs[activationAttr] = c.attrs["activation"]
		copy(joined.inputs[input:], c.inputs[1:])
	}
	pointwise := func(channels int64) convolution {
		c := s.convolution(square(1, 1), y.Shape, 1, channels)
		c.x, c.activation, c.residualFirst = y, pick(s, activations...), true
		return c
	}
	joined.attrs["expanded"], joined.attrs["channels"] = tfpb.IntAttr(expanded), tfpb.IntAttr(channels)
	joined.attrs["expansion_activation"], joined.attrs["projection_activation"] = tfpb.StringAttr("none"), tfpb.StringAttr("none")
	if expanded > 0 {
		c := pointwise(expanded)
		step(c.call(), c.reference(), "expansion_activation", 1)
	}
	c, want := depthwise(w, pick(s, activations...), y, s.normal(0, 0.4, w.taps[0], w.taps[1], y.Shape[3], 1), s.scalarOr(y.Shape[3]))
	step(c, want, "activation", 3)
	if channels > 0 {
		c, shape := pointwise(channels), w.result(images, channels)
		c.residual = pick(s, zeros(), s.normal(0, 1, shape...), s.normal(0, 1, s.sometimesOne(shape...)...))
		step(c.call(), c.reference(), "projection_activation", 5)
	}
	return joined, y
}

// nearly is a reference for the composition, whose errors pass through all the steps.
func nearly(y tensor.Tensor) reference {
	r, largest := exactly(y), 1.0
	for _, value := range r.values {
		largest = max(largest, math.Abs(value))
	}
	for i := range r.bounds {
		r.bounds[i] = 16 * unit * largest
	}
	return r
}

func TestSeparableConvMatchesItsSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		w := s.window()
		c, y := s.separable(t, w, s.images(w, max(s.size(4, 24), 1)), pick(s, 0, s.size(20, 70), s.size(70)), pick(s, 0, s.size(40), s.size(40)))
		exactly(y).holds(t, c.result(t, native), 0, c.op)
		c.gives(t, nearly(y))
	})
}

func TestSeparableConvAtScale(t *testing.T) {
	s := seeded(1)
	for _, size := range []struct {
		window
		images             []int64
		expanded, channels int64
	}{
		{square(3, 1), []int64{1, 30, 41, 8}, 40, 24}, {square(3, 2), []int64{3, 21, 60, 6}, 50, 0},
		{square(5, 1), []int64{1, 7, 7, 40}, 410, 40}, {square(3, 1), []int64{2, 20, 20, 70}, 0, 30},
		{square(3, 1), []int64{1, 7, 7, 300}, 0, 200},
	} {
		c, y := s.separable(t, size.window, size.images, size.expanded, size.channels)
		exactly(y).holds(t, c.result(t, native), 0, c.op)
		c.givesAtScale(t, nearly(y))
	}
}

func TestSeparableConvRefusesBadShapes(t *testing.T) {
	with := func(input int, shape ...int64) call {
		c, _ := seeded(2).separable(t, square(3, 1), []int64{1, 4, 4, 2}, 20, 3)
		c.inputs[input], c.inputs[7] = zeros(shape...), zeros()
		return c
	}
	for _, c := range []call{
		with(0), with(0, 4, 4, 2), with(0, 1, 4, 4, 4), with(1), with(1, 1, 1, 1, 1, 2, 16), with(3, 3, 3, 20), with(3, 3, 3, 10, 2),
		with(3, 0, 3, 20, 1), with(5, 1, 1, 1, 1, 21, 16), with(5, 1, 1, 3, 3, 20, 16),
	} {
		c.refuses(t, "x, expansion, weights and projection do not fit together, with shapes %v, %v, %v and %v",
			c.inputs[0].Shape, c.inputs[1].Shape, c.inputs[3].Shape, c.inputs[5].Shape)
	}
	with(2, 2).refuses(t, "expansion_bias must be a scalar or have shape [20], but has [2]")
	with(4, 2).refuses(t, "bias must be a scalar or have shape [20], but has [2]")
	with(6, 2).refuses(t, "projection_bias must be a scalar or have shape [3], but has [2]")
}
