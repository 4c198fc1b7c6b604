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

// convolution is a use of Conv, with its filters as Conv2D takes them.
type convolution struct {
	window
	x, filters, bias, residual tensor.Tensor
	// groups is the number that the filters are packed for.
	groups        int64
	activation    string
	residualFirst bool
}

// convolution draws the tensors of a layer with no activation and no residual.
func (s source) convolution(w window, images []int64, groups, channels int64) convolution {
	return convolution{
		window: w, x: s.normal(0, 1, images...), filters: s.normal(0, 0.2, w.taps[0], w.taps[1], images[3]/groups, channels),
		bias: s.scalarOr(channels), residual: zeros(), groups: groups, activation: "none",
	}
}

func (c convolution) call() call {
	dims := c.filters.Shape
	terms, channels, each := dims[0]*dims[1]*dims[2], dims[3], dims[3]/c.groups
	panels := (each + 15) / 16
	values := make([]float64, c.groups*panels*terms*16)
	for i := range int64(c.filters.Len()) {
		group, column := i%channels/each, i%each
		values[((group*panels+column/16)*terms+i/channels)*16+column%16] = c.filters.Float(int(i))
	}
	attrs := c.attrs()
	attrs["channels"], attrs["activation"] = tfpb.IntAttr(channels), tfpb.StringAttr(c.activation)
	attrs["residual_first"] = tfpb.BoolAttr(c.residualFirst)
	packed := floats([]int64{c.groups, panels, dims[0], dims[1], dims[2], 16}, values...)
	return call{fused.Conv, attrs, []tensor.Tensor{c.x, packed, c.bias, c.residual}}
}

func (c convolution) reference() reference {
	depth, channels := c.filters.Shape[2], c.filters.Shape[3]
	each := channels / (c.x.Shape[3] / depth)
	xs, ws := exactly(c.x).values, exactly(c.filters).values
	terms := c.taps[0] * c.taps[1] * depth
	roundings := float64(min(terms, 512) + terms/512 + 2)
	sums := reference{shape: c.result(c.x.Shape, channels)}
	spread := c.winogradBounds(sums.shape)
	for i := range count(sums.shape) {
		position, sum := positionOf(sums.shape, i), channel(c.bias, i)
		magnitude := math.Abs(sum)
		c.visit(c.x.Shape, position, func(tap, pixel int64) {
			for k := range depth {
				term := xs[pixel*c.x.Shape[3]+position[3]/each*depth+k] * ws[(tap*depth+k)*channels+position[3]]
				sum, magnitude = sum+term, magnitude+math.Abs(term)
			}
		})
		sums.add(sum, roundings*unit*magnitude+spread[position[3]])
	}

	want := reference{shape: broadcastOf(sums.shape, c.residual.Shape)}
	for i := range count(want.shape) {
		position := positionOf(want.shape, i)
		at, residual := offsetIn(sums.shape, position...), c.residual.Float(offsetIn(c.residual.Shape, position...))
		sum, bound := sums.values[at], sums.bounds[at]
		if c.residualFirst {
			want.add(activated(c.activation, sum+residual, bound+unit*math.Abs(sum+residual)))
		} else {
			y, bound := activated(c.activation, sum, bound)
			want.add(y+residual, bound+unit*math.Abs(y+residual))
		}
	}
	return want
}

func TestConvMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		w, groups := s.window(), pick[int64](s, 1, 1, 1, 2, 3)
		c := s.convolution(w, s.images(w, groups*max(s.size(3, 20, 40), 1)), groups, groups*max(s.size(4, 40, 70), 1))
		c.activation, c.residualFirst = pick(s, activations...), s.IntN(2) == 0
		if s.IntN(2) == 0 {
			c.residual = s.normal(0, 1, w.result(c.x.Shape, c.filters.Shape[3])...)
		}
		c.call().gives(t, c.reference())
	})
}

func TestConvBroadcastsAgainstItsResidual(t *testing.T) {
	s := seeded(1)
	for _, first := range []bool{false, true} {
		for _, shapes := range [][2][]int64{
			{{2, 3, 4, 5}, {}}, {{2, 3, 4, 5}, {5}}, {{2, 3, 4, 5}, {2, 1, 1, 5}}, {{2, 3, 4, 5}, {3, 4, 1}},
			{{1, 1, 4, 5}, {2, 3, 1, 5}}, {{1, 2, 2, 1}, {300}}, {{2, 3, 4, 5}, {2, 1, 1, 1, 5}}, {{1, 3, 4, 5}, {0, 1, 1, 1}},
		} {
			own := shapes[0]
			c := s.convolution(square(3, 1), []int64{own[0], own[1], own[2], 2}, 1, own[3])
			c.activation, c.residualFirst, c.residual = "relu", first, s.normal(0, 1, shapes[1]...)
			c.call().gives(t, c.reference())
		}
	}
}

func TestConvTakesItsGroupsFromTheChannelsOfX(t *testing.T) {
	s := seeded(2)
	for _, packedFor := range []int64{1, 2} {
		for _, groups := range []int64{1, 2, 3, 36} {
			c := s.convolution(square(3, 2), []int64{2, 5, 4, 3 * groups}, groups, 36)
			c.groups = packedFor
			c.call().gives(t, c.reference())
		}
	}
}

func TestConvAtScale(t *testing.T) {
	s := seeded(3)
	for _, w := range []window{square(1, 1), square(1, 2), square(3, 1), square(3, 2)} {
		c := s.convolution(w, []int64{2, 15, 14, 48}, 1, 72)
		c.activation, c.residualFirst, c.residual = "relu", true, s.normal(0, 1, w.result(c.x.Shape, 72)...)
		c.call().givesAtScale(t, c.reference())
	}
	c := s.convolution(square(3, 1), []int64{1, 12, 12, 32}, 4, 32)
	c.dilations = [2]int64{2, 2}
	c.call().givesAtScale(t, c.reference())
}

func TestConvTakesEmptyImages(t *testing.T) {
	s := seeded(4)
	w := square(3, 2)
	for _, images := range [][]int64{{huge, 0, 5, 2}, {0, math.MaxInt32, 9, 2}} {
		c := s.convolution(w, images, 1, 3)
		c.call().gives(t, exactly(zeros(w.result(images, 3)...)))
	}
	w.same, w.paddings = false, [4]int64{2, 2, 0, 0}
	for _, images := range [][]int64{{2, 0, 5, 2}, {2, 4, 0, 2}, {2, 4, 2, 2}} {
		c := s.convolution(w, images, 1, 3)
		c.call().gives(t, c.reference())
	}
}

func TestConvRefusesBadShapes(t *testing.T) {
	w := square(3, 1)
	w.same = false
	with := func(input int, shape ...int64) call {
		c := seeded(5).convolution(w, []int64{1, 4, 4, 2}, 1, 20).call()
		c.inputs[input] = zeros(shape...)
		return c
	}
	for _, x := range [][]int64{{}, {4, 4, 2}, {1, 1, 4, 4, 2}, {1, 4, 4, 0}, {1, 4, 4, 1}, {1, 4, 4, 5}, {1, 4, 4, 6}} {
		with(0, x...).refuses(t, "x must have shape [batch, height, width, groups * 2], where groups divides 20, but has %v", x)
	}
	for _, weights := range [][]int64{
		{}, {3, 3, 2, 20}, {1, 1, 3, 3, 2, 16}, {1, 2, 3, 3, 2, 8}, {3, 1, 3, 3, 2, 16}, {0, 2, 3, 3, 2, 16}, {1, 2, 0, 3, 2, 16},
		{1, 2, 3, 3, 2, 16, 1},
	} {
		with(1, weights...).refuses(t,
			"weights must be packed for 20 channels, as [groups, panels, height, width, depth, 16], but have shape %v", weights)
	}
	with(0, 1, 4, 1, 2).refuses(t, "a window of [3 3] does not fit x, of shape [1 4 1 2]")
	with(0, 0, huge, 4, 2).refuses(t, "images of shape [0 %d 4 2] are too large", huge)
	with(2, 32).refuses(t, "bias must be a scalar or have shape [20], but has [32]")
	with(3, 3, 20).refuses(t, "residual must broadcast against [1 2 2 20], but has shape [3 20]")
}

func TestConvRefusesBadWindows(t *testing.T) {
	for _, bad := range []struct {
		attr    string
		values  []int64
		message string
	}{
		{"strides", []int64{1, 0}, "strides must be 2 numbers from 1 to 65536, but is [1 0]"},
		{"strides", []int64{1, 1, 1, 1}, "strides must be 2 numbers from 1 to 65536, but is [1 1 1 1]"},
		{"dilations", []int64{huge, 1}, "dilations must be 2 numbers from 1 to 65536, but is [1099511627776 1]"},
		{"paddings", []int64{0, 0, -1, 0}, "paddings must be 4 numbers from 0 to 65536, but is [0 0 -1 0]"},
	} {
		c := seeded(6).convolution(square(3, 1), []int64{1, 4, 4, 2}, 1, 3).call()
		c.attrs[bad.attr] = ints(bad.values...)
		for _, way := range ways {
			_, err := c.run(t, way)
			require.ErrorContains(t, err, bad.message, way)
		}
	}
}
