package capi

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

func byteSize(t tensor.Tensor) int { return len(t.Data) + len(t.Strings)*tensor.StringBytes }

// strings returns the elements of a tensor of strings.
func (c cTensor) strings() []cString {
	count := 1
	for _, size := range c.shape() {
		count *= int(size)
	}
	return unsafe.Slice((*cString)(tf.TensorData(c)), count)
}

func (c cTensor) bytes() []byte { return unsafe.Slice((*byte)(tf.TensorData(c)), tf.TensorByteSize(c)) }

func (c cTensor) shape() []int64 {
	shape := make([]int64, tf.NumDims(c))
	for i := range shape {
		shape[i] = tf.Dim(c, int32(i))
	}
	return shape
}

// read copies a tensor into Go memory.
func (c cTensor) read() (tensor.Tensor, error) {
	t := tensor.Tensor{Type: tfpb.DataType(tf.TensorType(c)), Shape: c.shape()}
	switch tensor.KindOf(t.Type) {
	case tensor.Opaque:
		return t, fmt.Errorf("a %s tensor has no plain value", tensor.TypeName(t.Type))
	case tensor.String:
		elements := c.strings()
		t.Strings = slices.Grow(t.Strings, len(elements))
		for i := range elements {
			t.Strings = append(t.Strings, elements[i].read())
		}
	default:
		t.Data = slices.Clone(c.bytes())
	}
	return t, nil
}

// fill copies a checked tensor into a new one of its type and shape.
func (c cTensor) fill(t tensor.Tensor) {
	if t.Type != tfpb.DataType_DT_STRING {
		copy(c.bytes(), t.Data)
		return
	}
	elements := c.strings()
	for i := range elements {
		elements[i].init(t.Strings[i])
	}
}

// newFeed copies a tensor into C memory, which release frees.
func newFeed(t tensor.Tensor) (c cTensor, release func(), err error) {
	if err := t.Check(); err != nil {
		return 0, nil, err
	}
	if c = tf.AllocateTensor(int32(t.Type), t.Shape, int32(len(t.Shape)), byteSize(t)); c == 0 {
		return 0, nil, Errorf(ResourceExhausted, "cannot allocate a tensor of shape %v", t.Shape)
	}
	c.fill(t)
	return c, func() {
		// TF_AllocateTensor's buffer is plain memory: nothing else frees what strings point to.
		if t.Type == tfpb.DataType_DT_STRING {
			elements := c.strings()
			for i := range elements {
				elements[i].free()
			}
		}
		tf.DeleteTensor(c)
	}, nil
}

func readAll(tensors []cTensor) ([]tensor.Tensor, error) {
	all := make([]tensor.Tensor, len(tensors))
	for i, c := range tensors {
		var err error
		if all[i], err = c.read(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func deleteAll(tensors []cTensor) {
	for _, c := range tensors {
		if c != 0 {
			tf.DeleteTensor(c)
		}
	}
}
