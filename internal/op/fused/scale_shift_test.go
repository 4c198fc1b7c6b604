package fused_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func scaleShift(activation string, x, scale, offset tensor.Tensor) (call, reference) {
	want := reference{shape: broadcastOf(x.Shape, scale.Shape, offset.Shape)}
	for i := range count(want.shape) {
		position := positionOf(want.shape, i)
		at := func(t tensor.Tensor) float64 { return t.Float(offsetIn(t.Shape, position...)) }
		want.add(activated(activation, rounded(rounded(at(x)*at(scale))+at(offset)), 0))
	}
	c := withActivation(fused.ScaleShift, activation, x, scale, offset)
	c.attrs["batch_norm"] = tfpb.BoolAttr(false)
	return c, want
}

func TestScaleShiftMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		shape := append(s.sizes(3, 3, 6), s.size(4, 40, 1200))
		part := func() tensor.Tensor {
			return s.normal(0, 1, s.sometimesOne(shape[pick(s, 0, s.IntN(len(shape)+1)):]...)...)
		}
		c, want := scaleShift(pick(s, activations...), part(), part(), part())
		c.gives(t, want)
	})
}

func TestScaleShiftInEveryWayOfBroadcasting(t *testing.T) {
	s := seeded(1)
	for _, whole := range [][]int64{{2, 50, 23}, {2, 2, 1030}} {
		part := func(axes int) tensor.Tensor {
			shape := []int64{1, 1, 1}
			for axis, size := range whole {
				if axes>>axis&1 == 1 {
					shape[axis] = size
				}
			}
			return s.normal(0, 1, shape...)
		}
		for ways := range 64 {
			c, want := scaleShift("relu", part(ways%8), part(ways/8), part(s.IntN(8)))
			want.holds(t, c.result(t, native), 1, c.op)
		}
	}
}

func TestScaleShiftAtScale(t *testing.T) {
	s := seeded(2)
	c, want := scaleShift("swish", s.normal(0, 1, 3, 40, 41, 72), s.normal(0, 1, 3, 1, 1, 72), s.normal(0, 1, 72))
	c.givesAtScale(t, want)
}

func TestScaleShiftTakesScalarsAndHugeEmptyTensors(t *testing.T) {
	for _, shape := range [][]int64{{}, {huge, 0, 3}} {
		c, want := scaleShift("none", constant(2, shape...), constant(3), constant(4))
		c.gives(t, want)
	}
}

func TestScaleShiftRefusesBadShapes(t *testing.T) {
	of := func(inputs ...tensor.Tensor) call { return withActivation(fused.ScaleShift, "none", inputs...) }
	of(zeros(2, 3), zeros(2), zeros()).refuses(t, "x, scale and offset must broadcast, but have shapes [2 3], [2] and []")
	of(zeros(3), zeros(2, 1), zeros(3, 3)).refuses(t, "x, scale and offset must broadcast, but have shapes [3], [2 1] and [3 3]")
	for _, x := range [][]int64{{}, {2, 2, 3}, {1, 2, 2, 1}, {1, 1, 1, 1, 1, 3}} {
		c := of(zeros(x...), zeros(3), zeros(3))
		c.attrs["batch_norm"] = tfpb.BoolAttr(true)
		c.refuses(t, "x must have rank 4 or 5, and a channel for each of scale, but they have shapes %v and [3]", x)
	}
}
