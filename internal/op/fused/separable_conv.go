package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

func init() {
	define(builder.Def{
		Name: SeparableConv,
		Doc: "is a 1×1 Conv to `expanded` channels, a DepthwiseConv with a multiplier of 1, and a 1×1 Conv to `channels`, " +
			"which adds residual before its activation. A Conv to 0 channels is left out, and its inputs are ignored.",
		Inputs: []string{
			"x: T", "expansion: T", "expansion_bias: T", "weights: T", "bias: T", "projection: T", "projection_bias: T", "residual: T",
		},
		Attrs: []string{
			"expanded: int >= 0", "channels: int >= 0", stridesAttr, dilationsAttr, paddingAttr, paddingsAttr,
			"expansion_" + activationAttr + " = 'none'", activationAttr + " = 'none'", "projection_" + activationAttr + " = 'none'",
		},
		Shapes: []string{"*"}, // the result may be broadcast to the residual
	}, separableConv)
}

func separableConv(g *Graph, in []Value) Value {
	x, expansion, weights, projection := in[0], in[1], in[3], in[5]
	expanded, channels := g.Int("expanded"), g.Int("channels")
	depth := elements(last(x.Shape64()))
	middle, fits := depth, x.HasRank(4).And(depth.Op("Greater", 0))
	isPacked := func(v, depth Value, columns int64) Value {
		return g.SameShape(v.Shape64(), g.Vector(1, (columns-1)/PanelWidth+1, 1, 1, depth, PanelWidth))
	}
	if expanded > 0 {
		middle, fits = g.Const(builder.Int64, expanded), fits.And(isPacked(expansion, depth, expanded))
	}
	if channels > 0 {
		fits = fits.And(isPacked(projection, middle, channels))
	}
	g.Require(fits.And(builder.Presence(weights).Equals(1)).And(g.SameShape(from(weights.Shape64(), 2), g.Vector(middle, 1))),
		"x, expansion, weights and projection do not fit together, with shapes %v, %v, %v and %v",
		x.Shape64(), expansion.Shape64(), weights.Shape64(), projection.Shape64())

	pointwise := func(name string, channels int64, x, weights, bias, residual Value) Value {
		requireScalarOr(name+"_bias", bias, g.Const(builder.Int64, []int64{channels}))
		return g.Op(Conv, x, weights, bias, residual,
			builder.With("channels", channels), builder.With("activation", g.Text(name+"_activation")), builder.With("residual_first", true))
	}
	if expanded > 0 {
		x = pointwise("expansion", expanded, x, expansion, in[2], g.Const(builder.Float32, 0.0))
	}
	y := g.Op(DepthwiseConv, x, weights, in[4], g.Pass("strides"), g.Pass("dilations"), g.Pass("padding"), g.Pass("paddings"), g.Pass("activation"))
	if channels > 0 {
		y = pointwise("projection", channels, y, projection, in[6], in[7])
	}
	return y
}
