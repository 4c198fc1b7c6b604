package fused

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func init() {
	define(builder.Def{
		Name:   Concat,
		Doc:    "is ConcatV2 on the kernels' own threads.",
		Inputs: []string{"pieces: N * T"},
		Attrs:  []string{"N: int >= 2", "axis: int"},
	}, concat)
}

func concat(g *Graph, pieces []Value) Value {
	given, shape := g.Const(builder.Int64, g.Int("axis")), pieces[0].Shape64()
	rank := pieces[0].Op("Rank").Cast(builder.Int64)
	g.Require(given.Less(rank).And(given.Op("GreaterEqual", rank.Op("Neg"))), "a tensor of shape %v has no axis %d", shape, given)
	axis := int(min(max(g.Int("axis"), -tensor.MaxRank), tensor.MaxRank))
	others := func(shape Value) Value {
		if axis == -1 {
			return first(shape, axis)
		}
		return join(first(shape, axis), from(shape, axis+1))
	}
	for _, piece := range pieces[1:] {
		g.Require(piece.Op("Rank").Equals(pieces[0].Op("Rank")).And(g.SameShape(others(piece.Shape64()), others(shape))),
			"shapes %v and %v cannot be joined along axis %d", shape, piece.Shape64(), given)
	}
	return g.Op("ConcatV2", pieces, axis)
}
