package fold

import (
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The ops here do arithmetic on shapes, so their results are computed at once.

// literal returns integers as a constant, or nil if one is so large that arithmetic on it could overflow.
func literal(dtype tfpb.DataType, shape, values []int64) *Constant {
	if slices.ContainsFunc(values, isHuge) {
		return nil
	}
	value := tensor.Tensor{Type: dtype, Shape: shape}
	for _, v := range values {
		value.AppendBits(uint64(v))
	}
	return &Constant{Type: dtype, Shape: shape, literal: value.Proto()}
}

func isHuge(x int64) bool { return x > math.MaxInt32 || x < -math.MaxInt32 }

func (s step) outType() tfpb.DataType {
	if s.Attr("out_type").GetType() == tfpb.DataType_DT_INT64 {
		return tfpb.DataType_DT_INT64
	}
	return tfpb.DataType_DT_INT32
}

func shapeOf(s step) *Constant {
	return literal(s.outType(), []int64{int64(len(s.in[0].Shape))}, s.in[0].Shape)
}

func sizeOf(s step) *Constant { return literal(s.outType(), []int64{}, []int64{int64(s.in[0].Len())}) }

func rankOf(s step) *Constant {
	return literal(tfpb.DataType_DT_INT32, []int64{}, []int64{int64(len(s.in[0].Shape))})
}

func fill(s step) *Constant {
	shape, ok := s.ints(0, 1)
	if _, err := tensor.Count(shape); !ok || err != nil || len(s.in) != 2 || len(s.in[1].Shape) != 0 {
		return nil
	}
	return viewed(s.in[1], whole(nil).broadcast(shape), shape)
}

// ofScalars folds an op on two integers. Any other step goes to the rule for floats, if there is one.
func ofScalars(f func(x, y int64) int64, floats func(step) *Constant) func(step) *Constant {
	return func(s step) *Constant {
		x, hasX := s.ints(0, 0)
		y, hasY := s.ints(1, 0)
		switch {
		case hasX && hasY && !isHuge(x[0]) && !isHuge(y[0]):
			return literal(s.in[0].Type, []int64{}, []int64{f(x[0], y[0])})
		case floats != nil:
			return floats(s)
		}
		return nil
	}
}

// floorDiv divides as TensorFlow does. Where TensorFlow would fail or round differently
// from Go, it returns a number too large for literal, which stops the folding.
func floorDiv(x, y int64) int64 {
	if x < 0 || y <= 0 {
		return math.MaxInt64
	}
	return x / y
}
