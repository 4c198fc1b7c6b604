package fused_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func layerNormOf(epsilon float32, inputs ...tensor.Tensor) call {
	return call{fused.LayerNorm, catalog.Attrs{"epsilon": tfpb.FloatAttr(epsilon), "centre": tfpb.BoolAttr(true)}, inputs}
}

func layerNorm(epsilon float32, centre bool, x, bias, residual, gain, offset tensor.Tensor) (call, reference) {
	want := reference{shape: broadcastOf(x.Shape, residual.Shape)}
	row := make([]float64, x.Shape[len(x.Shape)-1])
	width := float64(len(row))
	for start := 0; start < count(want.shape); start += len(row) {
		var sum, squares float64
		for c := range row {
			at := positionOf(want.shape, start+c)
			row[c] = rounded(rounded(x.Float(offsetIn(x.Shape, at...))+channel(bias, c)) + residual.Float(offsetIn(residual.Shape, at...)))
			if centre {
				sum += row[c]
			}
		}
		for _, value := range row {
			squares += (value - sum/width) * (value - sum/width)
		}
		for c, value := range row {
			normal := (value - sum/width) / math.Sqrt(squares/width+float64(epsilon))
			magnitude := math.Abs(channel(gain, c))*(1+math.Abs(normal)) + math.Abs(channel(offset, c))
			want.add(normal*channel(gain, c)+channel(offset, c), (8+width/4)*unit*magnitude)
		}
	}
	c := layerNormOf(epsilon, x, bias, residual, gain, offset)
	c.attrs["centre"] = tfpb.BoolAttr(centre)
	return c, want
}

func TestLayerNormMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		width, batch := s.size(4, 70, 800), s.sizes(3, 4)
		broadcastable := func() []int64 {
			return append(s.sometimesOne(batch[pick(s, 0, 0, s.IntN(len(batch)+1)):]...), width)
		}
		x := s.normal(pick(s, 0.0, 100, -1e5), pick(s, 1.0, 1e3), broadcastable()...)
		c, want := layerNorm(pick[float32](s, 1e-12, 1e-3), s.IntN(3) > 0, x, s.scalarOr(width), s.scalarOr(broadcastable()...),
			s.scalarOr(width), s.scalarOr(width))
		c.gives(t, want)
	})
}

func TestLayerNormAtScale(t *testing.T) {
	s := seeded(1)
	c, want := layerNorm(1e-5, true, s.normal(1e4, 1, 5, 201, 390), s.normal(0, 1, 390), s.normal(0, 1, 201, 390),
		s.normal(1, 0.1, 390), s.normal(0, 1, 390))
	c.givesAtScale(t, want)
}

func TestLayerNormOfAConstantRowIsTheOffset(t *testing.T) {
	for _, value := range []float64{0, 0.1, 12345.678, -1e30} {
		c := layerNormOf(1e-12, constant(value, 2, 383), zeros(), zeros(), constant(3), constant(0.5))
		exactly(constant(0.5, 2, 383)).holds(t, c.result(t, native), 0, c.op)
	}
}

func TestLayerNormKeepsNaNInItsRow(t *testing.T) {
	c, want := layerNorm(1e-3, true, floats([]int64{3, 2}, 1, math.NaN(), 1, 2, math.Inf(1), 2), zeros(), zeros(), constant(1), zeros())
	c.gives(t, want)
}

func TestLayerNormTakesHugeEmptyTensors(t *testing.T) {
	for _, x := range []tensor.Tensor{zeros(huge, 0), zeros(0, huge), zeros(0, 9, huge, 2)} {
		layerNormOf(1e-3, x, zeros(), x, zeros(), zeros()).gives(t, exactly(x))
	}
}

func TestLayerNormRefusesBadShapes(t *testing.T) {
	with := func(index int, shape ...int64) call {
		inputs := []tensor.Tensor{zeros(2, 3), zeros(3), zeros(2, 3), zeros(3), zeros(3)}
		inputs[index] = zeros(shape...)
		return layerNormOf(1e-3, inputs...)
	}
	with(0).refuses(t, "x must have rank 1 or more, but is a scalar")
	for index, name := range map[int]string{1: "bias", 3: "gain", 4: "offset"} {
		for _, shape := range [][]int64{{1}, {4}, {1, 3}} {
			with(index, shape...).refuses(t, "%s must be a scalar or have shape [3], but has %v", name, shape)
		}
	}
	for _, shape := range [][]int64{{2, 1}, {3, 3}, {0, 3}, {2}} {
		with(2, shape...).refuses(t,
			"residual must be a scalar, or broadcast against x and share its last dimension, but they have shapes %v and [2 3]", shape)
	}
	layerNormOf(1e-3, zeros(huge, 1, 0), zeros(), zeros(huge, 0), zeros(), zeros()).refuses(t,
		"a tensor of shape [%d %d 0] is too large", huge, huge)
}
