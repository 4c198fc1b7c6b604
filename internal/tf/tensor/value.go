package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Value is a dense, ragged or sparse tensor.
type Value struct {
	// Elements is the whole of a dense value. In a ragged one, RowSplits divides its first dimension into rows.
	Elements Tensor
	// RowSplits holds, for each ragged dimension from the outermost, where each row starts and where the last ends.
	RowSplits [][]int64
	// Sparse, if set, says where each of the elements lies.
	Sparse *Sparse
}

// Sparse holds a sparse tensor's dense shape, and its elements' coordinates, flattened in the order of the elements.
type Sparse struct{ Indices, Shape []int64 }

// IsDense reports whether the value is neither ragged nor sparse.
func (v Value) IsDense() bool { return v.Sparse == nil && len(v.RowSplits) == 0 }

// Shape returns a new slice, with -1 for each ragged dimension.
func (v Value) Shape() []int64 {
	switch {
	case v.Sparse != nil:
		return append([]int64{}, v.Sparse.Shape...)
	case len(v.RowSplits) > 0:
		return slices.Concat([]int64{int64(len(v.RowSplits[0]) - 1)}, slices.Repeat([]int64{-1}, len(v.RowSplits)), v.Elements.Shape[1:])
	}
	return append([]int64{}, v.Elements.Shape...)
}

// Clone returns a value with its own copy of Elements. The other parts are shared, since they never change.
func (v Value) Clone() Value {
	v.Elements = v.Elements.Clone()
	return v
}

// Check reports whether the parts agree. Kernels trust that they do.
func (v Value) Check() error {
	if err := v.Elements.Check(); err != nil {
		return err
	}
	if v.Sparse != nil {
		return v.Sparse.check(v.Elements.Shape)
	}
	if len(v.RowSplits) == 0 {
		return nil
	}
	if len(v.Elements.Shape) == 0 {
		return errors.New("a scalar cannot be split into rows")
	}
	if len(v.RowSplits) >= MaxRank {
		return fmt.Errorf("%d ragged dimensions are more than a tensor can have", len(v.RowSplits))
	}
	end := v.Elements.Shape[0]
	for level, splits := range slices.Backward(v.RowSplits) {
		if len(splits) == 0 || splits[0] != 0 || splits[len(splits)-1] != end || !slices.IsSorted(splits) {
			return fmt.Errorf("row splits %d must start at 0, never fall, and end at %d", level, end)
		}
		end = int64(len(splits) - 1)
	}
	return nil
}

func (s *Sparse) check(elements []int64) error {
	rank := len(s.Shape)
	switch {
	case rank > MaxRank || slices.ContainsFunc(s.Shape, func(size int64) bool { return size < 0 }):
		return fmt.Errorf("shape %v is negative or has too many dimensions", s.Shape)
	case len(elements) != 1:
		return fmt.Errorf("the values of a sparse tensor must be a vector, not of shape %v", elements)
	case int64(len(s.Indices)) != elements[0]*int64(rank):
		return fmt.Errorf("%d values in %d dimensions need %d indices, but there are %d", elements[0], rank, elements[0]*int64(rank), len(s.Indices))
	}
	for i, index := range s.Indices {
		if index < 0 || index >= s.Shape[i%rank] {
			return fmt.Errorf("index %v is outside the shape %v", s.Indices[i-i%rank:][:rank], s.Shape)
		}
	}
	return nil
}

// FromInts returns a tensor of signed integers, which must fit the type.
func FromInts(dtype tfpb.DataType, values []int64, shape ...int64) Tensor {
	t := Tensor{Type: dtype, Shape: shape, Data: make([]byte, 0, len(values)*SizeOf(dtype)+8)}
	for _, value := range values {
		t.AppendBits(uint64(value))
	}
	return t
}

// Ints returns the elements of a tensor of signed integers.
func (t Tensor) Ints() ([]int64, error) {
	if KindOf(t.Type) != Int {
		return nil, fmt.Errorf("its indices are of type %s", TypeName(t.Type))
	}
	values := make([]int64, t.Len())
	for i := range values {
		values[i] = t.Int(i)
	}
	return values, nil
}
