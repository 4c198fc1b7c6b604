package rows

import (
	"bytes"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Alike reports whether two values are equal, but for the rounding that comes of summing in another order.
func Alike(a, b tensor.Value) bool {
	if a.Elements.Type != b.Elements.Type || !slices.Equal(a.Elements.Shape, b.Elements.Shape) || !slices.Equal(a.Shape(), b.Shape()) ||
		!slices.EqualFunc(a.RowSplits, b.RowSplits, slices.Equal) || (a.Sparse == nil) != (b.Sparse == nil) ||
		a.Sparse != nil && !slices.Equal(a.Sparse.Indices, b.Sparse.Indices) {
		return false
	}
	x, y := asReal(a.Elements), asReal(b.Elements)
	if tensor.KindOf(x.Type) != tensor.Float {
		return bytes.Equal(x.Data, y.Data) && slices.Equal(x.Strings, y.Strings)
	}
	// A sum's rounding error grows with its terms, which are unknown here, so the mean size of the elements stands in for
	// them. Masks such as -1e9 are left out of that mean.
	var sum, count float64
	for i := range x.Len() {
		if size := math.Abs(x.Float(i)); size < 1e6 {
			sum, count = sum+size, count+1
		}
	}
	mean, tolerance := sum/max(count, 1), 1e-3
	if tensor.SizeOf(x.Type) == 2 {
		tolerance = 5e-2
	}
	for i := range x.Len() {
		p, q := x.Float(i), y.Float(i)
		near := math.Abs(p-q) <= tolerance*(min(math.Abs(p), math.Abs(q))+mean)+1e-6
		if bothNaN := math.IsNaN(p) && math.IsNaN(q); p != q && !near && !bothNaN {
			return false
		}
	}
	return true
}

// asReal takes a complex number for two floats.
func asReal(t tensor.Tensor) tensor.Tensor {
	switch t.Type {
	case tfpb.DataType_DT_COMPLEX64:
		t.Type = tfpb.DataType_DT_FLOAT
	case tfpb.DataType_DT_COMPLEX128:
		t.Type = tfpb.DataType_DT_DOUBLE
	}
	return t
}
