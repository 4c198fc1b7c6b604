// Package tensor is a dense tensor in Go memory.
package tensor

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// MaxRank is the most dimensions that TensorFlow holds; past it, it aborts.
const MaxRank = 254

// StringBytes is the size of a string element in TensorFlow, apart from any bytes that it points to.
const StringBytes = 24

// Tensor holds its elements in row-major order: strings in Strings, all other
// types in Data, little-endian.
type Tensor struct {
	Type    tfpb.DataType
	Shape   []int64
	Data    []byte
	Strings []string
	// Release, if set on an output of a Go kernel, is called once all the outputs have been copied.
	Release func()
}

// Count returns the number of elements in a shape, or an error if TensorFlow
// could not hold that shape.
func Count(shape []int64) (int, error) {
	if len(shape) > MaxRank {
		return 0, fmt.Errorf("%d dimensions are more than the %d that a tensor can have", len(shape), MaxRank)
	}
	// The limit leaves room to multiply by any element size. Zeros are left out
	// of the product because TensorFlow checks each partial product.
	const limit = math.MaxInt64 / 32
	product, empty := int64(1), false
	for _, size := range shape {
		if size < 0 || size > limit/product {
			return 0, fmt.Errorf("shape %v is negative or too large", shape)
		}
		empty = empty || size == 0
		product *= max(size, 1)
	}
	if empty {
		return 0, nil
	}
	return int(product), nil
}

// Elements is Count for a shape that is known to be valid.
func Elements(shape []int64) int64 {
	count := int64(1)
	for _, size := range shape {
		count *= size
	}
	return count
}

// Len returns the number of elements that t holds.
func (t Tensor) Len() int {
	if size := SizeOf(t.Type); size > 0 {
		return len(t.Data) / size
	}
	return len(t.Strings)
}

// Clone returns a tensor that shares no memory that can change.
func (t Tensor) Clone() Tensor {
	return Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data), Strings: slices.Clone(t.Strings)}
}

// Check reports whether t holds exactly the elements that its shape calls for.
func (t Tensor) Check() error {
	count, err := Count(t.Shape)
	switch {
	case err != nil:
		return err
	case KindOf(t.Type) == Opaque:
		return fmt.Errorf("a %s tensor has no plain value", TypeName(t.Type))
	case t.Len() != count || len(t.Data) != count*SizeOf(t.Type):
		return fmt.Errorf("shape %v needs %d elements, but there are %d", t.Shape, count, t.Len())
	}
	return nil
}

// Bits returns the bits of element i, zero-extended. The type must be a bool or a real number.
func (t Tensor) Bits(i int) uint64 {
	var word [8]byte
	size := SizeOf(t.Type)
	copy(word[:], t.Data[i*size:(i+1)*size])
	return binary.LittleEndian.Uint64(word[:])
}

// Int returns element i of a tensor of signed integers.
func (t Tensor) Int(i int) int64 {
	spare := 64 - 8*SizeOf(t.Type)
	return int64(t.Bits(i)<<spare) >> spare
}

// Float returns element i of a tensor of floats.
func (t Tensor) Float(i int) float64 {
	switch bits := t.Bits(i); t.Type {
	case tfpb.DataType_DT_HALF:
		return float64(float16.Frombits(uint16(bits)).Float32())
	case tfpb.DataType_DT_BFLOAT16:
		return float64(math.Float32frombits(uint32(bits) << 16))
	case tfpb.DataType_DT_FLOAT:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

// AppendBits adds an element from the low bits of a word.
func (t *Tensor) AppendBits(bits uint64) {
	end := len(t.Data) + SizeOf(t.Type)
	t.Data = binary.LittleEndian.AppendUint64(t.Data, bits)[:end]
}

// AppendFloat adds an element to a tensor of floats, rounding to its type.
func (t *Tensor) AppendFloat(x float64) {
	switch single := math.Float32bits(float32(x)); t.Type {
	case tfpb.DataType_DT_HALF:
		t.AppendBits(uint64(float16.Fromfloat32(float32(x)).Bits()))
	case tfpb.DataType_DT_BFLOAT16:
		t.AppendBits(uint64(BFloat16Bits(float32(x))))
	case tfpb.DataType_DT_FLOAT:
		t.AppendBits(uint64(single))
	default:
		t.AppendBits(math.Float64bits(x))
	}
}

// BFloat16Bits rounds a number to the nearest bfloat16, and a tie to the even one.
func BFloat16Bits(x float32) uint16 {
	bits := math.Float32bits(x)
	if math.IsNaN(float64(x)) {
		return uint16(bits>>16) | 0x40 // the NaN's fraction may be all in the bits that are dropped
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Proto returns t as the value of a constant.
func (t Tensor) Proto() *tfpb.TensorProto {
	value := &tfpb.TensorProto{Dtype: t.Type, TensorShape: tfpb.Shape(t.Shape), TensorContent: t.Data}
	for _, s := range t.Strings {
		value.StringVal = append(value.StringVal, []byte(s))
	}
	return value
}
