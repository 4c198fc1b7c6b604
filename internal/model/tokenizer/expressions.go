package tokenizer

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The next four functions each match one expression of some value x. They return x, or nil if v is not that expression.

// element matches x[i].
func element(v *graph.Value, i int64) *graph.Value { return sliced(v, i, i+1, "shrink_axis_mask") }

// measured matches the shape of x.
func measured(v *graph.Value) *graph.Value {
	if n := maker(source(v)); n.Op() == "Shape" {
		return n.Input(0)
	}
	return nil
}

// differenced matches x[1:] - x[:-1].
func differenced(v *graph.Value) *graph.Value {
	n := maker(source(v))
	if x := sliced(n.Input(0), 1, 0, "end_mask"); n.Op() == "Sub" && x == sliced(n.Input(1), 0, -1, "begin_mask") {
		return x
	}
	return nil
}

// sliced matches x[begin:end], where the named mask is the only one that is set.
func sliced(v *graph.Value, begin, end int64, mask string) *graph.Value {
	n := maker(source(v))
	if n.Op() != "StridedSlice" || !isVector(n.Input(1), begin) || !isVector(n.Input(2), end) || !isVector(n.Input(3), 1) {
		return nil
	}
	for _, name := range []string{"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"} {
		if bits := n.Attr(name).GetI(); name == mask && bits != 1 || name != mask && bits != 0 {
			return nil
		}
	}
	return source(n.Input(0))
}

func isScalar(v *graph.Value, want int64) bool { return isConstant(v, nil, want) }

// isVector reports whether a value is a constant vector. TensorFlow writes the axes of a scalar as Range(0, 0, 1), so
// that counts as an empty one.
func isVector(v *graph.Value, want ...int64) bool {
	if n := maker(source(v)); n.Op() == "Range" {
		return len(want) == 0 && isScalar(n.Input(0), 0) && isScalar(n.Input(1), 0) && isScalar(n.Input(2), 1)
	}
	return isConstant(v, []int64{int64(len(want))}, want...)
}

// isConstant reports whether a value is a constant of integers, with a shape and elements.
func isConstant(v *graph.Value, shape []int64, want ...int64) bool {
	n := maker(source(v))
	saved := n.Attr("value").GetTensor()
	sameSize := func(dim *tfpb.TensorShapeProto_Dim, size int64) bool { return dim.GetSize() == size }
	if dtype := saved.GetDtype(); n.Op() != "Const" || dtype != tfpb.DataType_DT_INT32 && dtype != tfpb.DataType_DT_INT64 ||
		!slices.EqualFunc(saved.GetTensorShape().GetDim(), shape, sameSize) {
		return false
	}
	value, err := tensor.FromProto(saved)
	for i := range want {
		if err != nil || value.Int(i) != want[i] {
			return false
		}
	}
	return err == nil
}
