package capi

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func byteSize(t tensor.Tensor) int { return len(t.Data) + len(t.Strings)*tensor.StringBytes }

// stringBytes returns the memory that fill allocates for strings, outside the tensor's buffer. Strings that share their
// bytes in Go each get a copy, and TensorFlow does not check whether that malloc succeeded.
func stringBytes(t tensor.Tensor) (size int) {
	for _, text := range t.Strings {
		size += heapBytes(text)
	}
	return size
}

// strings returns the elements of a string tensor, given how many it has.
func (c cTensor) strings(count int) []cString {
	return unsafe.Slice((*cString)(tf.TensorData(c)), count)
}

// bytes returns the buffer of a tensor of that size.
func (c cTensor) bytes(size int) []byte { return unsafe.Slice((*byte)(tf.TensorData(c)), size) }

func (c cTensor) shape() []int64 {
	shape := make([]int64, tf.NumDims(c))
	for i := range shape {
		shape[i] = tf.Dim(c, int32(i))
	}
	return shape
}

// view returns a tensor whose Data is valid until c is deleted. Strings are copied.
func (c cTensor) view() (tensor.Tensor, error) {
	t := tensor.Tensor{Type: tfpb.DataType(tf.TensorType(c)), Shape: c.shape()}
	count := 1
	for _, size := range t.Shape {
		count *= int(size)
	}
	var err error
	switch tensor.KindOf(t.Type) {
	case tensor.Opaque:
		return t, fmt.Errorf("a %s tensor has no plain value", tensor.TypeName(t.Type))
	case tensor.String:
		t.Strings, err = readStrings(c.strings(count))
	default:
		t.Data = c.bytes(count * tensor.SizeOf(t.Type))
	}
	return t, err
}

// fill copies a checked tensor into a new one of its type and shape.
func (c cTensor) fill(t tensor.Tensor) {
	if t.Type != tfpb.DataType_DT_STRING {
		copy(c.bytes(len(t.Data)), t.Data)
		return
	}
	elements := c.strings(len(t.Strings))
	for i := range elements {
		elements[i].init(t.Strings[i])
	}
}

// allocateTensor returns an owned tensor with the type and shape of t, or 0 if there is no room for it.
func allocateTensor(t tensor.Tensor) cTensor {
	c := tf.AllocateTensor(int32(t.Type), t.Shape, int32(len(t.Shape)), byteSize(t))
	// TF_AllocateTensor does not check its allocator's answer. The guard refuses no small tensor.
	if c != 0 && byteSize(t) >= unguarded && tf.TensorData(c) == nil {
		tf.DeleteTensor(c)
		return 0
	}
	return c
}

// newFeed copies a tensor into C memory. The result is owned.
func newFeed(t tensor.Tensor) (cTensor, error) {
	if err := t.Check(); err != nil {
		return 0, err
	}
	var c cTensor
	onHeap := stringBytes(t)
	err := memory.Admit(onHeap, func() {
		if c = allocateTensor(t); c != 0 {
			c.fill(t)
		}
	})
	if err != nil {
		return 0, err
	} else if c == 0 {
		return 0, fmt.Errorf("%w for an input of shape %v: %s", memory.ErrExhausted, t.Shape, memory.Advice())
	}
	if onHeap == 0 {
		return c, nil
	}
	// TF_AllocateTensor's buffer is plain memory, so nothing frees what its strings point to. We cannot free that after the step
	// either, since a variable or a queue may keep the buffer. So TensorFlow is given a function to call when it is done with it.
	return tf.NewTensor(int32(t.Type), t.Shape, int32(len(t.Shape)), tf.TensorData(c), byteSize(t), freeStringsCallback(), c), nil
}

var freeStringsCallback = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(_ uintptr, bytes int, holder cTensor) {
		elements := holder.strings(bytes / tensor.StringBytes)
		for i := range elements {
			elements[i].free()
		}
		tf.DeleteTensor(holder)
	})
})

func viewAll(tensors []cTensor) ([]tensor.Tensor, error) {
	all := make([]tensor.Tensor, len(tensors))
	for i, c := range tensors {
		var err error
		all[i], err = c.view()
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// readAll copies tensors into Go memory.
func readAll(tensors []cTensor) ([]tensor.Tensor, error) {
	all, err := viewAll(tensors)
	for i := 0; i < len(all) && err == nil; i++ {
		err = memory.Admit(len(all[i].Data), func() { all[i].Data = slices.Clone(all[i].Data) })
	}
	if err != nil {
		return nil, err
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
