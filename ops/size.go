package ops

import (
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// An empty tensor can have huge dimensions, on which stock ops overflow, loop
// or abort. So a composition reads sizes as int64, multiplies them by presence,
// works on the cropped tensors, and gives the result its shape with orZeros.

// maxTensorBytes is the native library's limit on a result.
const maxTensorBytes = 1 << 47

func (v Value) shape64() Value { return v.op("Shape", With("out_type", Int64)) }
func (v Value) size64() Value  { return v.op("Size", With("out_type", Int64)) }

// dims64 returns the dimensions of a value whose rank has been checked.
func (v Value) dims64(rank int) []Value {
	return v.scope.graph.Outputs("Unpack", v.shape64(), With("num", rank))
}

// presence is 0 if any of the values is empty, and otherwise 1.
func presence(first Value, others ...Value) Value {
	size := first.size64().atMost(1)
	for _, v := range others {
		size = size.atMost(v.size64())
	}
	return size
}

// cropped reshapes v to int64 dimensions that hold either all of its elements or none.
func (v Value) cropped(dims ...any) Value {
	g := v.scope.graph
	shape := g.vector(dims...)
	return v.reshape(v.size64()).op("Slice", []int{0}, g.vector(shape.op("Prod", 0))).op("Reshape", shape)
}

// orZeros gives an int64 shape to a value that has either all of its elements or none.
func (v Value) orZeros(shape Value) Value {
	size := v.size64()
	return v.reshape(size).grown(0, shape.op("Prod", 0).Sub(size), 1).op("Reshape", shape)
}

// grown returns a value of the given rank with more zeros at the end of one axis.
func (v Value) grown(axis int, by any, rank int) Value {
	g := v.scope.graph
	last := make([]int, 2*rank)
	last[2*axis+1] = 1
	return v.op("Pad", g.Const(Int64, last).reshape(rank, 2).Mul(by))
}

// requireFits refuses an int64 shape that is too large for a result, as the native library does.
func (g *Graph) requireFits(t DataType, shape Value) {
	elements := shape.Cast(Float64).op("Prod", 0)
	g.Require(elements.op("LessEqual", float64(maxTensorBytes/tensor.SizeOf(tfpb.DataType(t)))),
		"a tensor of shape %v is too large", shape)
}

// repeat is While over an int64 counter from 0 to n−1.
func (g *Graph) repeat(n Value, state []Value, body func(i Value, state []Value) []Value) []Value {
	return g.While(append([]Value{g.Const(Int64, 0)}, state...),
		func(s []Value) Value { return s[0].less(n) },
		func(s []Value) []Value { return append([]Value{s[0].Add(1)}, body(s[0], s[1:])...) })[1:]
}
