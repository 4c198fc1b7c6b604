package inference

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Tensor is a flat slice of values, in row-major order, with a shape. It is dense, ragged or sparse.
// Only the values can change, through the slice that NewTensor takes and Values returns.
// The zero Tensor holds nothing, and no model takes it.
type Tensor struct {
	value tensor.Value
	// forServing says that it came from a client of TensorFlow Serving, a server that does not check shapes. See servingShape.
	forServing bool
}

// NewTensor returns a dense tensor that shares the values. With no shape it is a scalar.
func NewTensor[T Element](values []T, shape ...int64) (Tensor, error) {
	elements := codecOf[T]().wrap(values)
	elements.Shape = slices.Clone(shape)
	return checked(tensor.Value{Elements: elements})
}

// NewRagged divides the first dimension of a dense tensor into rows: row i holds the values from
// rowSplits[i] up to rowSplits[i+1]. Several row splits, outermost first, make rows of rows.
func NewRagged(values Tensor, rowSplits ...[]int64) (Tensor, error) {
	if err := values.checkDense(); err != nil {
		return Tensor{}, err
	}
	return checked(tensor.Value{Elements: values.value.Elements, RowSplits: cloneAll(rowSplits)})
}

// NewSparse places the values of a dense vector in a tensor of a shape. Indices holds the
// coordinates of one value after another. Most ops expect them in row-major order.
func NewSparse(values Tensor, indices []int64, shape ...int64) (Tensor, error) {
	if err := values.checkDense(); err != nil {
		return Tensor{}, err
	}
	return checked(tensor.Value{Elements: values.value.Elements, Sparse: &tensor.Sparse{Indices: slices.Clone(indices), Shape: slices.Clone(shape)}})
}

func checked(v tensor.Value) (Tensor, error) {
	if err := v.Check(); err != nil {
		return Tensor{}, err
	}
	return Tensor{value: v}, nil
}

func (t Tensor) isZero() bool { return tensor.KindOf(t.value.Elements.Type) == tensor.Opaque }

func (t Tensor) checkDense() error {
	switch {
	case t.isZero():
		return errZeroTensor
	case !t.value.IsDense():
		return errors.New("the values must be a dense tensor")
	}
	return nil
}

func cloneAll(lists [][]int64) (clones [][]int64) {
	for _, list := range lists {
		clones = append(clones, slices.Clone(list))
	}
	return clones
}

// Values returns a tensor's values without copying them, or an error if they are not of type T.
func Values[T Element](t Tensor) ([]T, error) {
	codec := codecOf[T]()
	switch {
	case t.isZero():
		return nil, errors.New("it is the zero Tensor: check the output's name")
	case t.value.Elements.Type != codec.dtype:
		return nil, fmt.Errorf("the tensor's type is %s, not %s", t.Type(), tensor.TypeName(codec.dtype))
	}
	return codec.values(t.value.Elements), nil
}

// Type returns the type of the values as NumPy spells it, such as "float32".
func (t Tensor) Type() string { return tensor.TypeName(t.value.Elements.Type) }

// Shape returns a copy of the shape, with -1 for each ragged dimension.
func (t Tensor) Shape() []int64 { return t.value.Shape() }

// RowSplits returns a copy of a ragged tensor's row splits, as NewRagged takes them. It is nil for other tensors.
func (t Tensor) RowSplits() [][]int64 { return cloneAll(t.value.RowSplits) }

// Indices returns a copy of a sparse tensor's indices, as NewSparse takes them. It is nil only for other tensors.
func (t Tensor) Indices() []int64 {
	if t.value.Sparse == nil {
		return nil
	}
	return append([]int64{}, t.value.Sparse.Indices...)
}

// Core is for package tfserving. It returns the tensor's parts, which it shares.
func (t Tensor) Core() tensor.Value { return t.value }

// SetCore is for package tfserving. It makes the tensor from a client's value, which the caller has checked.
func (t *Tensor) SetCore(v tensor.Value) { *t = Tensor{value: v, forServing: true} }

// String returns the type and shape, as in "float32[2, 3]".
func (t Tensor) String() string {
	return savedmodel.Tensor{Type: t.Type(), Shape: t.Shape(), RaggedRank: len(t.value.RowSplits), Sparse: t.value.Sparse != nil}.String()
}
