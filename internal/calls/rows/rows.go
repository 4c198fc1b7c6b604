// Package rows joins values along their first dimension, and takes them apart again.
package rows

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Count returns the size of a value's first dimension, or -1 for a scalar.
func Count(v tensor.Value) int {
	switch {
	case v.Sparse != nil && len(v.Sparse.Shape) > 0:
		return int(v.Sparse.Shape[0])
	case len(v.RowSplits) > 0:
		return len(v.RowSplits[0]) - 1
	case v.Sparse == nil && len(v.Elements.Shape) > 0:
		return int(v.Elements.Shape[0])
	}
	return -1
}

// Join returns a new value with the rows of several. They must agree in type, layout and rank.
// Dense ones that differ in a later dimension are padded with zeros or empty strings; others must not differ.
func Join(values []tensor.Value) (joined tensor.Value, err error) {
	first := values[0]
	shape := slices.Clone(first.Elements.Shape)
	for _, v := range values[1:] {
		shape[0] += v.Elements.Shape[0]
		for i := 1; i < len(shape); i++ {
			shape[i] = max(shape[i], v.Elements.Shape[i])
		}
	}
	joined.Elements, err = zeros(first.Elements, shape)
	if err != nil {
		return joined, err
	}
	for range first.RowSplits {
		joined.RowSplits = append(joined.RowSplits, []int64{0})
	}
	if first.Sparse != nil {
		joined.Sparse = &tensor.Sparse{Shape: slices.Concat([]int64{0}, first.Sparse.Shape[1:])}
	}
	var row int64
	for _, v := range values {
		copyCorner(view(joined.Elements, row, row+v.Elements.Shape[0]), v.Elements)
		row += v.Elements.Shape[0]
		for level, splits := range v.RowSplits {
			before := joined.RowSplits[level]
			joined.RowSplits[level] = append(before, shifted(splits[1:], 1, before[len(before)-1])...)
		}
		if sparse := joined.Sparse; sparse != nil {
			sparse.Indices = append(sparse.Indices, shifted(v.Sparse.Indices, len(sparse.Shape), sparse.Shape[0])...)
			sparse.Shape[0] += v.Sparse.Shape[0]
		}
	}
	return joined, nil
}

// Take returns a new value with the rows from begin up to end. Unless it is nil, inner holds
// the size to which each later dimension of a dense value is cut.
func Take(v tensor.Value, begin, end int64, inner []int64) (taken tensor.Value, err error) {
	if v.Sparse != nil {
		return takeSparse(v, begin, end), nil
	}
	for _, splits := range v.RowSplits {
		taken.RowSplits = append(taken.RowSplits, shifted(splits[begin:end+1], 1, -splits[begin]))
		begin, end = splits[begin], splits[end]
	}
	part := view(v.Elements, begin, end)
	shape := slices.Clone(part.Shape)
	copy(shape[1:], inner)
	taken.Elements, err = zeros(part, shape)
	if err == nil {
		copyCorner(taken.Elements, part)
	}
	return taken, err
}

// takeSparse is Take for a sparse value, whose elements may be in any order.
func takeSparse(v tensor.Value, begin, end int64) tensor.Value {
	rank := len(v.Sparse.Shape)
	elements := tensor.Tensor{Type: v.Elements.Type, Shape: []int64{0}}
	sparse := &tensor.Sparse{Shape: slices.Concat([]int64{end - begin}, v.Sparse.Shape[1:])}
	for i := range v.Elements.Shape[0] {
		if index := v.Sparse.Indices[int(i)*rank:][:rank]; index[0] >= begin && index[0] < end {
			element := view(v.Elements, i, i+1)
			elements.Data, elements.Strings = append(elements.Data, element.Data...), append(elements.Strings, element.Strings...)
			elements.Shape[0]++
			sparse.Indices = append(append(sparse.Indices, index[0]-begin), index[1:]...)
		}
	}
	return tensor.Value{Elements: elements, Sparse: sparse}
}

// shifted returns a copy with an offset added to the numbers at 0, every, 2·every and so on.
func shifted(numbers []int64, every int, offset int64) []int64 {
	numbers = slices.Clone(numbers)
	for i := 0; i < len(numbers); i += every {
		numbers[i] += offset
	}
	return numbers
}

// zeros returns a tensor of zeros or empty strings, with another's type.
func zeros(like tensor.Tensor, shape []int64) (tensor.Tensor, error) {
	t := tensor.Tensor{Type: like.Type, Shape: shape}
	count, err := tensor.Count(shape)
	if err != nil {
		return t, err
	}
	if tensor.KindOf(t.Type) == tensor.String {
		t.Strings, err = memory.Resize(t.Strings, count)
	} else {
		t.Data, err = memory.Resize(t.Data, count*tensor.SizeOf(t.Type))
	}
	return t, err
}

// view returns some rows of a tensor, without copying them.
func view(t tensor.Tensor, begin, end int64) tensor.Tensor {
	rows := max(t.Shape[0], 1)
	bytes, strings := int64(len(t.Data))/rows, int64(len(t.Strings))/rows
	return tensor.Tensor{
		Type: t.Type, Shape: slices.Concat([]int64{end - begin}, t.Shape[1:]),
		Data: t.Data[begin*bytes : end*bytes], Strings: t.Strings[begin*strings : end*strings],
	}
}

// copyCorner copies the elements whose coordinates lie within both tensors.
func copyCorner(to, from tensor.Tensor) {
	switch {
	case to.Len() == 0 || from.Len() == 0:
	case slices.Equal(to.Shape[1:], from.Shape[1:]):
		copy(to.Data, from.Data)
		copy(to.Strings, from.Strings)
	default:
		for i := range min(to.Shape[0], from.Shape[0]) {
			toRow, fromRow := view(to, i, i+1), view(from, i, i+1)
			toRow.Shape, fromRow.Shape = toRow.Shape[1:], fromRow.Shape[1:]
			copyCorner(toRow, fromRow)
		}
	}
}
