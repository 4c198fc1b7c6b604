package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Separable makes one node of a depthwise convolution and the 1×1 convolutions on either side of it.
func Separable(r *Run) error {
	x := Var("x")
	expansion := Op(fused.Conv, x, Any, Any, zero).If(isPointwise).As("expansion")
	depthwise := func(x Pattern) Pattern { return node(fused.DepthwiseConv, x, Constant("weights"), Any) }
	projection := Op(fused.Conv, OneOf(depthwise(expansion), depthwise(x)), Any, Any, Any).If(func(t Tensor) bool {
		return isPointwise(t) && (isLinear(t) || t.Attr("residual_first").GetB() || isA(zero, t.Input(3)))
	})
	return r.amongConvolutions([]rule{{projection.As("projection"), buildSeparable}}, []rule{{depthwise(expansion), buildSeparable}})
}

// isPointwise reports whether a Conv has one group, and gives each pixel from that pixel alone.
func isPointwise(t Tensor) bool {
	shape := t.Input(1).ProvedShape()
	return len(shape) == 6 && shape[0] == 1 && shape[2] == 1 && shape[3] == 1 &&
		slices.Equal(listOf(t, "strides"), []int64{1, 1}) && slices.Equal(listOf(t, "paddings"), []int64{0, 0, 0, 0})
}

func buildSeparable(m *Match) (*New, error) {
	x, depthwise, shape := m.Get("x"), m.Get("node").Source(), m.Get("weights").ProvedShape()
	if len(shape) < 3 {
		return nil, errShape
	}
	// The separate convolutions also accept other numbers of channels, as groups or with a
	// multiplier. The joined op does not, so given, the number of input channels, must be known.
	given := int64(-1)
	if sizes, fixed := graph.Numbers(x.ProvedLast(1)); fixed && len(sizes) == 1 {
		given = sizes[0]
	}
	middle := tensor.Elements(shape[2:])
	if !m.Get("expansion").Exists() && len(shape) == 4 {
		given = shape[2] // the depthwise convolution fails on any other number
	}
	with := newNode(fused.SeparableConv, publicAttrs(depthwise),
		x, scalar(0), scalar(0), withShape(m.Get("weights"), shape[0], shape[1], middle, 1), depthwise.Input(2), scalar(0), scalar(0), scalar(0))
	with.Attrs["expanded"], with.Attrs["channels"] = tfpb.IntAttr(0), tfpb.IntAttr(0)
	take := func(name, size string, input int, depth int64) bool {
		conv := m.Get(name).Source()
		with.Inputs[input], with.Inputs[input+1] = conv.Input(1), conv.Input(2)
		with.Attrs[size], with.Attrs[name+"_activation"] = conv.Attr("channels"), tfpb.StringAttr(conv.Text("activation", "none"))
		return depth > 0 && conv.Input(1).ProvedShape()[4] == depth
	}
	fits := len(shape) == 3 || shape[2] == middle
	if m.Get("expansion").Exists() {
		fits = fits && take("expansion", "expanded", 1, given)
		given = with.Attrs["expanded"].GetI()
	}
	if m.Get("projection").Exists() {
		fits = fits && take("projection", "channels", 5, middle)
		with.Inputs[7] = m.Root.Input(3)
	}
	if !fits || given != middle {
		return nil, errShape
	}
	return with, nil
}
