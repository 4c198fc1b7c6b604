package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// byOp returns the shape that a node's first output has if the node does not fail.
func (p prover) byOp(n *Node) []int64 {
	x, y := n.Input(0), n.Input(1)
	switch n.Op() {
	case "Const":
		return constantShape(n)
	case "ReadVariableOp":
		return p.prove(subject{value: x, variable: true})
	case "EnsureShape":
		return both(sizesOf(n.Attr("shape").GetShape()), p.shape(x))
	case "Reshape", "BroadcastTo":
		return p.givenBy(y)
	case "Fill":
		return p.givenBy(x)
	case "Shape":
		if shape := p.shape(x); shape != nil {
			return []int64{int64(len(shape))}
		}
		return []int64{-1}
	case "Transpose":
		return p.transposed(x, y)
	case "MatMul":
		return []int64{p.side(x, n.Attr("transpose_a").GetB()), p.side(y, !n.Attr("transpose_b").GetB())}
	case "Abs", "BiasAdd", "Cast", "Ceil", "CheckNumerics", "Cos", "Elu", "Erf", "Erfc", "Exp", "Floor", "LeakyRelu", "Log", "Log1p",
		"LogSoftmax", "LogicalNot", "Neg", "OnesLike", "Reciprocal", "Relu", "Relu6", "Rsqrt", "Selu", "Sigmoid", "Sign", "Sin",
		"Softmax", "Softplus", "Sqrt", "Square", "Tanh", "ZerosLike":
		return p.shape(x)
	case "Add", "AddV2", "Div", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "Less", "LessEqual", "LogicalAnd", "LogicalOr",
		"Maximum", "Minimum", "Mul", "Pow", "RealDiv", "SquaredDifference", "Sub":
		return broadcast(p.shape(x), p.shape(y))
	case "SelectV2":
		return broadcast(p.shape(x), broadcast(p.shape(y), p.shape(n.Input(2))))
	}
	return nil
}

// givenBy returns the shape that a vector of sizes asks for.
func (p prover) givenBy(vector *Value) []int64 {
	length := p.shape(vector)
	if len(length) != 1 || length[0] < 0 || length[0] > tensor.MaxRank {
		return nil
	}
	shape := slices.Repeat([]int64{-1}, int(length[0]))
	if sizes := constantInts(vector); len(sizes) == len(shape) {
		for axis, size := range sizes {
			shape[axis] = max(size, -1)
		}
	}
	return shape
}

// constantInts returns the elements of a short constant vector of integers, or nil.
func constantInts(v *Value) []int64 {
	n := v.origin().Node()
	if n.Op() != "Const" {
		return nil
	}
	if shape := constantShape(n); len(shape) != 1 || shape[0] > tensor.MaxRank {
		return nil
	}
	value, err := tensor.FromProto(n.Attr("value").GetTensor())
	if err != nil || value.Type != tfpb.DataType_DT_INT32 && value.Type != tfpb.DataType_DT_INT64 {
		return nil
	}
	ints := make([]int64, value.Len())
	for i := range ints {
		ints[i] = value.Int(i)
	}
	return ints
}

func (p prover) transposed(x, order *Value) []int64 {
	from, axes := p.shape(x), constantInts(order)
	if axes == nil {
		return nil
	}
	shape := slices.Repeat([]int64{-1}, len(axes))
	for i, axis := range axes {
		if axis >= 0 && axis < int64(len(from)) {
			shape[i] = from[axis]
		}
	}
	return shape
}

// side returns the number of a matrix's rows, or of its columns, or -1.
func (p prover) side(matrix *Value, columns bool) int64 {
	switch shape := p.shape(matrix); {
	case len(shape) != 2:
		return -1
	case columns:
		return shape[1]
	default:
		return shape[0]
	}
}

// both returns all that two proofs about one tensor say. Where they differ, it is never computed.
func both(a, b []int64) []int64 {
	if a == nil {
		return b
	}
	shape := slices.Clone(a)
	if len(a) == len(b) {
		for axis, size := range b {
			shape[axis] = max(shape[axis], size)
		}
	}
	return shape
}

// broadcast returns the shape of the result of an elementwise op.
func broadcast(a, b []int64) []int64 {
	if a == nil || b == nil {
		return nil
	}
	if len(a) < len(b) {
		a, b = b, a
	}
	shape := slices.Clone(a)
	last := shape[len(a)-len(b):]
	for axis, size := range b {
		// A size that may vary is 1, or else must equal the other.
		if last[axis] == 1 || last[axis] == -1 && size != 1 {
			last[axis] = size
		}
	}
	return shape
}
