package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

func init() {
	define(builder.Def{
		Name: ScaleShift,
		Doc: "computes activation(x·scale + offset), all three of which broadcast. " +
			"With batch_norm, x must have a shape that FusedBatchNorm takes with that scale.",
		Inputs: []string{"x: T", "scale: T", "offset: T"},
		Attrs:  []string{activationAttr + " = 'none'", "batch_norm: bool = false"},
		Shapes: []string{"*"},
	}, scaleShift)
}

func scaleShift(g *Graph, in []Value) Value {
	x, scale, offset := in[0], in[1], in[2]
	if g.Bool("batch_norm") {
		g.Require(x.HasRank(4).Or(x.HasRank(5)).And(g.SameShape(scale.Shape64(), last(x.Shape64()))),
			"x must have rank 4 or 5, and a channel for each of scale, but they have shapes %v and %v", x.Shape64(), scale.Shape64())
	}
	product, multiplies := broadcast(x.Shape64(), scale.Shape64())
	shape, adds := broadcast(product, offset.Shape64())
	g.Require(multiplies.And(adds), "x, scale and offset must broadcast, but have shapes %v, %v and %v",
		x.Shape64(), scale.Shape64(), offset.Shape64())
	requireResult(shape)
	wanted := elements(shape).AtMost(1)
	return activate(g, orNothing(x, wanted).Mul(orNothing(scale, wanted)).Add(orNothing(offset, wanted))).Op("Reshape", shape)
}
