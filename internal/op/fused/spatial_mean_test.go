package fused_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func spatialMeanCall(axes int, keepDims bool, x tensor.Tensor) call {
	return call{fused.SpatialMean, catalog.Attrs{"axes": tfpb.IntAttr(int64(axes)), "keep_dims": tfpb.BoolAttr(keepDims)}, []tensor.Tensor{x}}
}

func spatialMean(axes int, keepDims bool, x tensor.Tensor) (call, reference) {
	want := reference{shape: slices.Concat(x.Shape[:1], x.Shape[1+axes:])}
	if keepDims {
		want.shape = slices.Insert(want.shape, 1, slices.Repeat([]int64{1}, axes)...)
	}
	pixels, channels := count(x.Shape[1:1+axes]), count(x.Shape[1+axes:])
	for i := range count(want.shape) {
		var sum, magnitude float64
		for pixel := range pixels {
			value := x.Float((i/channels*pixels+pixel)*channels + i%channels)
			sum, magnitude = sum+value, magnitude+math.Abs(value)
		}
		want.add(sum/float64(pixels), float64(min(pixels, 64)+pixels/64+2)*unit*magnitude/float64(pixels))
	}
	return spatialMeanCall(axes, keepDims, x), want
}

func TestSpatialMeanMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		sides := append(s.sizes(1, 12), s.size(5, 150))
		shape := slices.Concat([]int64{s.size(3)}, sides, pick(s, nil, []int64{s.size(4, 90)}, []int64{s.size(90)}, []int64{2, 3}))
		c, want := spatialMean(len(sides), s.IntN(2) == 0, s.normal(1, 1, shape...))
		c.gives(t, want)
	})
}

func TestSpatialMeanAtScale(t *testing.T) {
	c, want := spatialMean(2, true, seeded(1).normal(1, 1, 3, 57, 56, 72))
	c.givesAtScale(t, want)
}

func TestSpatialMeanTakesEmptyTensors(t *testing.T) {
	for _, shape := range [][]int64{{2, 0, huge, 3}, {0, huge, 2, 3}, {huge, 2, 2, 0}} {
		c, want := spatialMean(2, false, zeros(shape...))
		c.gives(t, want)
	}
}

func TestSpatialMeanRefusesBadShapes(t *testing.T) {
	for _, shape := range [][]int64{{}, {2, 3}} {
		spatialMeanCall(2, false, zeros(shape...)).refuses(t, "x must have more than 2 dimensions, but has shape %v", shape)
	}
	spatialMeanCall(1, false, zeros(huge, 0, 1024)).refuses(t, "a tensor of shape [%d 1024] is too large", huge)
}
