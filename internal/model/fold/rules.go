package fold

import (
	"math"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// step is one output of a node whose inputs are all constants.
type step struct {
	*graph.Node
	in     []*Constant
	output int
}

// rules holds the folding function of each op. One returns nil if the step cannot be folded or would fail.
var rules = map[string]func(step) *Constant{
	"Identity": same, "StopGradient": same, "Snapshot": same, "Shape": shapeOf, "Size": sizeOf, "Rank": rankOf, "Fill": fill,
	"Reshape": reshape, "Squeeze": squeeze, "ExpandDims": expandDims, "Transpose": transpose, "Tile": tile,
	"Slice": slice, "StridedSlice": stridedSlice, "Split": split, "SplitV": splitV, "Unpack": unpack,
	"ConcatV2": concat, "Pack": pack, "Pad": pad,

	"Cast":   cast,
	"Neg":    unary(func(x float64) float64 { return -x }),
	"Square": unary(func(x float64) float64 { return x * x }),
	"Sqrt":   unary(math.Sqrt), "Abs": unary(math.Abs), "Exp": unary(math.Exp), "Tanh": unary(math.Tanh),
	"Rsqrt":      unary(func(x float64) float64 { return 1 / math.Sqrt(x) }),
	"Reciprocal": unary(func(x float64) float64 { return 1 / x }),

	"Add": ofScalars(add, binary(add)), "AddV2": ofScalars(add, binary(add)),
	"Sub": ofScalars(subtract, binary(subtract)), "Mul": ofScalars(multiply, binary(multiply)),
	"Maximum": ofScalars(larger, binary(larger)), "Minimum": ofScalars(smaller, binary(smaller)),
	"RealDiv": binary(func(x, y float32) float32 { return x / y }), "FloorDiv": ofScalars(floorDiv, nil),
}

type number interface{ int64 | float32 }

func add[T number](x, y T) T      { return x + y }
func subtract[T number](x, y T) T { return x - y }
func multiply[T number](x, y T) T { return x * y }
func larger[T number](x, y T) T   { return max(x, y) }
func smaller[T number](x, y T) T  { return min(x, y) }

func same(s step) *Constant { return s.in[0] }

// ints returns the elements of an input, if it is a small integer tensor of the given rank.
func (s step) ints(input, rank int) (values []int64, ok bool) {
	if input >= len(s.in) {
		return nil, false
	}
	c := s.in[input]
	if c.Type != tfpb.DataType_DT_INT32 && c.Type != tfpb.DataType_DT_INT64 || len(c.Shape) != rank || c.Len() > Small {
		return nil, false
	}
	value, err := c.Value(nil)
	values = make([]int64, value.Len())
	for i := range values {
		values[i] = value.Int(i)
	}
	return values, err == nil
}

// axis reads a scalar input as an axis of a tensor of the given rank.
func (s step) axis(input, rank int) (int, bool) {
	values, ok := s.ints(input, 0)
	if !ok {
		return 0, false
	}
	return axisOf(values[0], rank)
}

// axisOf lets a negative axis count from the end.
func axisOf(axis int64, rank int) (int, bool) {
	if axis < 0 {
		axis += int64(rank)
	}
	return int(axis), axis >= 0 && axis < int64(rank)
}
