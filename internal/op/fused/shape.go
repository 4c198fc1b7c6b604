package fused

import (
	"fmt"
	"math"

	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// The shapes here are int64 vectors, whose length may be unknown until the op runs.

// first returns up to n dimensions from the start of a shape; a negative n counts from the end.
func first(shape Value, n int) Value {
	return shape.Op("StridedSlice", []int{0}, []int{n}, []int{1})
}

// from returns the dimensions from index i on; a negative i counts from the end.
func from(shape Value, i int) Value {
	return shape.Op("StridedSlice", []int{i}, []int{0}, []int{1}, builder.With("end_mask", 1))
}

// last is from(shape, -1) for a shape that may be empty, as a scalar's is. With from's slice of an empty shape,
// TensorFlow's optimisers fail, and leave the whole graph unoptimised.
func last(shape Value) Value { return first(shape.Op("ReverseV2", []int{0}), 1) }

func join(a, b Value) Value { return a.Graph().Op("ConcatV2", []Value{a, b}, 0) }

// elements returns the product of the dimensions.
func elements(shape Value) Value { return shape.Op("Prod", 0) }

// withRank pads a shape with leading dimensions of 1, up to a rank.
func withRank(shape, rank Value) Value {
	g := shape.Graph()
	missing := rank.Sub(shape.Op("Size")).AtLeast(0)
	return join(g.Op("Fill", g.Vector(missing), g.Const(builder.Int64, 1)), shape)
}

// broadcast returns the shape that two broadcast to, and whether they do.
func broadcast(a, b Value) (both, ok Value) {
	a, b = withRank(a, b.Op("Size")), withRank(b, a.Op("Size"))
	return a.Equals(1).Choose(b, a), a.Equals(b).Or(a.Equals(1)).Or(b.Equals(1)).Op("All", 0)
}

// requireScalarOr checks an input that has a value for each channel, or one for all.
func requireScalarOr(name string, v, channels Value) {
	g := v.Graph()
	g.Require(v.HasRank(0).Or(g.SameShape(v.Shape64(), channels)),
		name+" must be a scalar or have shape %v, but has %v", channels, v.Shape64())
}

// requireCountable refuses a shape whose running product overflows. TensorFlow
// aborts on one, even where a later dimension is 0.
func requireCountable(shape Value) {
	shape.Graph().Require(shape.Cast(builder.Float64).Op("Cumprod", 0).Less(float64(math.MaxInt64)).Op("All", 0),
		"a tensor of shape %v is too large", shape)
}

// requireResult refuses a shape that no result can have.
func requireResult(shape Value) {
	g := shape.Graph()
	g.Require(shape.Op("Size").Op("LessEqual", tensor.MaxRank),
		fmt.Sprintf("the result would have more than %d dimensions", tensor.MaxRank))
	requireCountable(shape)
	g.RequireFits(builder.Float32, shape)
}

// orNothing returns v, with at least one dimension, if wanted is 1. If wanted is 0, it returns an empty tensor of that
// rank, whose dimensions are all 0.
func orNothing(v, wanted Value) Value {
	shape := withRank(v.Shape64(), v.Graph().Const(builder.Int32, 1))
	return v.Cropped(v.Size64().Mul(wanted)).Op("Reshape", shape.Mul(wanted))
}
