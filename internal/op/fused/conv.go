package fused

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

func init() {
	define(builder.Def{
		Name: Conv,
		Doc: "convolves NHWC images as Conv2D does, adds bias, applies the activation, and adds residual before or after that. " +
			"weights has shape [groups, ceil(channels/groups/16), height, width, depth, 16].",
		Inputs: []string{"x: T", "weights: T", "bias: T", "residual: T"},
		Attrs: []string{
			"channels: int >= 1", stridesAttr, dilationsAttr, paddingAttr, paddingsAttr,
			activationAttr + " = 'none'", "residual_first: bool = false",
		},
		Shapes: []string{"*"}, // the result may be broadcast to the residual
	}, conv)
}

func conv(g *Graph, in []Value) Value {
	x, bias, residual := in[0], in[2], in[3]
	channels := g.Const(builder.Int64, g.Int("channels"))
	filters := unpackedFilters(in[1], channels)
	depth := filters.Dims64(4)[2]
	given := elements(last(x.Shape64()))
	groups := given.Op("FloorDiv", depth).AtLeast(1)
	g.Require(x.HasRank(4).And(groups.Mul(depth).Equals(given)).And(channels.Op("FloorMod", groups).Equals(0)),
		"x must have shape [batch, height, width, groups * %d], where groups divides %d, but has %v", depth, channels, x.Shape64())
	requireScalarOr("bias", bias, g.Vector(channels))
	w := place(x, first(filters.Shape64(), 2), steps(g, "dilations", 2, 1))
	own := w.result(channels)
	shape, broadcasts := broadcast(own, residual.Shape64())
	g.Require(broadcasts, "residual must broadcast against %v, but has shape %v", own, residual.Shape64())
	requireResult(shape)

	wanted := elements(shape).AtMost(1)
	sums := g.Op("Conv2D", w.padded(wanted, given), filters,
		overImages("strides", w.strides), overImages("dilations", w.dilations), builder.With("padding", "VALID"))
	// Were the bias added straight to the sums, TensorFlow would fuse the two into an op that refuses groups.
	y := sums.Op("Reshape", join(first(own, -1).Mul(wanted), last(own))).Add(bias)
	y, residual = orNothing(y, wanted), orNothing(residual, wanted)
	if g.Bool("residual_first") {
		return activate(g, y.Add(residual)).Op("Reshape", shape)
	}
	return activate(g, y).Add(residual).Op("Reshape", shape)
}

// unpackedFilters checks packed weights, and returns them as Conv2D takes them.
func unpackedFilters(weights, channels Value) Value {
	g := weights.Graph()
	dims := g.Outputs("Unpack", first(withRank(weights.Shape64(), g.Const(builder.Int32, 6)), 6), builder.With("num", 6))
	groups, panels, height, width, depth := dims[0], dims[1], dims[2], dims[3], dims[4]
	each := channels.Op("FloorDiv", groups.AtLeast(1))
	g.Require(weights.HasRank(6).And(builder.Presence(weights).Equals(1)).And(each.Mul(groups).Equals(channels)).
		And(panels.Equals(each.Sub(1).Op("FloorDiv", PanelWidth).Add(1))).And(dims[5].Equals(PanelWidth)),
		fmt.Sprintf("weights must be packed for %%d channels, as [groups, panels, height, width, depth, %d], but have shape %%v", PanelWidth),
		channels, weights.Shape64())
	terms := height.Mul(width).Mul(depth)
	rows := weights.Reshape(groups, panels, terms, PanelWidth).Op("Transpose", []int{2, 0, 1, 3}).Reshape(terms, groups, panels.Mul(PanelWidth))
	return rows.Op("Slice", []int{0, 0, 0}, g.Vector(terms, groups, each)).Reshape(height, width, depth, channels)
}
