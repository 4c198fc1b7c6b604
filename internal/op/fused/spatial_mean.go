package fused

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func init() {
	define(builder.Def{
		Name:   SpatialMean,
		Doc:    "takes the mean over so many axes after the first.",
		Inputs: []string{"x: T"},
		Attrs:  []string{"axes: int >= 1", "keep_dims: bool = false"},
		Shapes: []string{"*"},
	}, spatialMean)
}

func spatialMean(g *Graph, in []Value) Value {
	x, axes := in[0], g.Const(builder.Int64, g.Int("axes"))
	g.Require(x.Op("Rank").Cast(builder.Int64).Op("Greater", axes),
		"x must have more than %d dimensions, but has shape %v", axes, x.Shape64())
	count := int(min(g.Int("axes"), tensor.MaxRank))
	batch, rest := first(x.Shape64(), 1), from(x.Shape64(), count+1)
	shape := join(batch, rest)
	if g.Bool("keep_dims") {
		shape = join(batch, withRank(rest, x.Op("Rank").Sub(1)))
	}
	requireResult(shape)
	wanted := elements(shape).AtMost(1)
	pixels := x.Size64().Op("FloorDiv", elements(shape).AtLeast(1))
	return x.Reshape(elements(batch).Mul(wanted), pixels, elements(rest).Mul(wanted)).Op("Mean", 1).Op("Reshape", shape)
}
