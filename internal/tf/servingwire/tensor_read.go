package servingwire

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/wire"
)

// The fields of a TensorProto, apart from its lists, and of its shape.
const (
	typeField, shapeField, contentField = 1, 2, 4
	dimField, unknownRankField          = 2, 3
)

// list is a field of a TensorProto that lists values.
type list struct {
	name   string
	number protowire.Number
	kind   protowire.Type
}

var (
	floatList = list{"float_val", 5, protowire.Fixed32Type}
	intList   = list{"int_val", 7, protowire.VarintType}
	halfList  = list{"half_val", 13, protowire.VarintType}

	lists = map[tfpb.DataType]list{
		tfpb.DataType_DT_FLOAT: floatList, tfpb.DataType_DT_HALF: halfList, tfpb.DataType_DT_BFLOAT16: halfList,
		tfpb.DataType_DT_INT8: intList, tfpb.DataType_DT_INT16: intList, tfpb.DataType_DT_INT32: intList,
		tfpb.DataType_DT_UINT8: intList, tfpb.DataType_DT_UINT16: intList,
		tfpb.DataType_DT_DOUBLE:     {"double_val", 6, protowire.Fixed64Type},
		tfpb.DataType_DT_STRING:     {"string_val", 8, protowire.BytesType},
		tfpb.DataType_DT_COMPLEX64:  {"scomplex_val", 9, protowire.Fixed32Type},
		tfpb.DataType_DT_INT64:      {"int64_val", 10, protowire.VarintType},
		tfpb.DataType_DT_BOOL:       {"bool_val", 11, protowire.VarintType},
		tfpb.DataType_DT_COMPLEX128: {"dcomplex_val", 12, protowire.Fixed64Type},
		tfpb.DataType_DT_UINT32:     {"uint32_val", 16, protowire.VarintType},
		tfpb.DataType_DT_UINT64:     {"uint64_val", 17, protowire.VarintType},
	}
)

// The fields that list values, for all types, have numbers in this range.
const firstList, lastList = 5, 18

// ReadTensor reads a TensorProto in any encoding: raw content, or a list, packed or not. A short list is filled up with
// its last value, and an empty one with zeros. Unlike TensorFlow, it refuses values that it would have to drop or
// truncate.
func ReadTensor(message []byte, charge Charge) (tensor.Tensor, error) {
	t, err := readHeader(message)
	if err != nil {
		return t, err
	}
	count, err := tensor.Count(t.Shape)
	if err != nil {
		return t, err
	} else if tensor.KindOf(t.Type) == tensor.Opaque {
		return t, fmt.Errorf("its dtype is %v: give one of numbers, bools or strings", t.Type)
	}
	each := tensor.SizeOf(t.Type)
	if each == 0 {
		each = tensor.StringBytes
	}
	if err := charge(int64(count) * int64(each)); err != nil {
		return t, err
	}
	switch {
	case t.Type == tfpb.DataType_DT_STRING:
		t.Strings, err = readStrings(message, t.Data, count, charge)
		t.Data = nil
	case len(t.Data) == 0:
		t.Data, err = readNumbers(message, t.Type, count)
	case len(t.Data) != count*each:
		err = fmt.Errorf("its tensor_content has %d bytes, but %s%v takes %d", len(t.Data), tensor.TypeName(t.Type), t.Shape, count*each)
	case t.Type == tfpb.DataType_DT_BOOL && slices.Max(t.Data) > 1:
		err = errors.New("its tensor_content has a bool that is neither 0 nor 1")
	}
	return t, err
}

// readHeader returns the type, the shape and any raw content.
func readHeader(message []byte) (t tensor.Tensor, err error) {
	readShape := func(f wire.Field) error {
		switch {
		case f.Number == unknownRankField && f.Bits != 0:
			return errors.New("its shape is of unknown rank: list its dimensions")
		case f.Number != dimField || f.Kind != protowire.BytesType:
			return nil
		case len(t.Shape) == tensor.MaxRank:
			return fmt.Errorf("it has over %d dimensions", tensor.MaxRank)
		}
		t.Shape = append(t.Shape, 0)
		return readInt(f.Bytes, &t.Shape[len(t.Shape)-1])
	}
	err = wire.EachField(message, func(f wire.Field) error {
		switch {
		case f.Number == typeField && f.Kind == protowire.VarintType:
			t.Type = tfpb.DataType(f.Bits)
		case f.Number == contentField && f.Kind == protowire.BytesType:
			t.Data = f.Bytes
		case f.Number == shapeField:
			return wire.EachField(f.Bytes, readShape)
		}
		return nil
	})
	return t, err
}

// eachOfList visits the fields of a type's list. A value in another list is an error, where TensorFlow would give zeros.
func eachOfList(message []byte, dtype tfpb.DataType, visit func(wire.Field) error) error {
	own := lists[dtype]
	return wire.EachField(message, func(f wire.Field) error {
		switch {
		case f.Number == own.number && (f.Kind == own.kind || f.Kind == protowire.BytesType):
			return visit(f)
		case f.Number >= firstList && f.Number <= lastList && (f.Kind != protowire.BytesType || len(f.Bytes) > 0):
			return fmt.Errorf("its values are in the wrong field for %v: put them in %s or tensor_content", dtype, own.name)
		}
		return nil
	})
}

func tooMany(count int) error {
	return fmt.Errorf("it lists more values than the %d of its shape: set tensor_shape to fit them", count)
}

func readNumbers(message []byte, dtype tfpb.DataType, count int) ([]byte, error) {
	size, own := tensor.SizeOf(dtype), lists[dtype]
	t := tensor.Tensor{Type: dtype}
	var err error
	if t.Data, err = memory.Grow(t.Data, count*size+8); err != nil { // AppendBits writes a whole word
		return nil, err
	}
	// A complex number is listed as its two parts.
	switch own.kind {
	case protowire.Fixed32Type:
		t.Type = tfpb.DataType_DT_FLOAT
	case protowire.Fixed64Type:
		t.Type = tfpb.DataType_DT_DOUBLE
	}
	add := func(bits uint64) error {
		if len(t.Data) == count*size {
			return tooMany(count)
		}
		return appendListed(&t, bits)
	}
	err = eachOfList(message, dtype, func(f wire.Field) error {
		if f.Kind != protowire.BytesType {
			return add(f.Bits)
		}
		if own.kind != protowire.VarintType && len(f.Bytes)%tensor.SizeOf(t.Type) == 0 && len(t.Data)+len(f.Bytes) <= count*size {
			t.Data = append(t.Data, f.Bytes...)
			return nil
		}
		return f.EachNumber(own.kind, add)
	})
	if err == nil && len(t.Data)%size != 0 {
		err = fmt.Errorf("its %s lacks the last number's imaginary part", own.name)
	}
	if err != nil {
		return nil, err
	}
	return repeatLast(t.Data, size, count*size), nil
}

func appendListed(t *tensor.Tensor, bits uint64) error {
	least, most := int32(math.MinInt32), int32(math.MaxInt32)
	switch t.Type {
	case tfpb.DataType_DT_BOOL:
		bits = min(bits, 1)
	case tfpb.DataType_DT_INT8:
		least, most = math.MinInt8, math.MaxInt8
	case tfpb.DataType_DT_INT16:
		least, most = math.MinInt16, math.MaxInt16
	case tfpb.DataType_DT_UINT8:
		least, most = 0, math.MaxUint8
	case tfpb.DataType_DT_UINT16:
		least, most = 0, math.MaxUint16
	case tfpb.DataType_DT_HALF, tfpb.DataType_DT_BFLOAT16: // their bits, which Java holds in a signed short
		least, most = math.MinInt16, math.MaxUint16
	}
	if n := int32(bits); n < least || n > most {
		return fmt.Errorf("%d in its %s does not fit %s", n, lists[t.Type].name, tensor.TypeName(t.Type))
	}
	t.AppendBits(bits)
	return nil
}

// repeatLast lengthens a slice to length, within its capacity, by repeating its last few items. An empty slice is
// filled with zeros.
func repeatLast[E any](items []E, few, length int) []E {
	if len(items) == 0 {
		clear(items[:length])
		return items[:length]
	}
	for start := len(items) - few; len(items) < length; {
		items = append(items, items[start:start+min(len(items)-start, length-len(items))]...)
	}
	return items
}

func readStrings(message, content []byte, count int, charge Charge) ([]string, error) {
	if len(content) > 0 {
		if err := charge(int64(len(content))); err != nil {
			return nil, err
		}
		return tensor.UnpackStrings(content, count)
	}
	texts, err := memory.Grow([]string(nil), count)
	if err != nil {
		return nil, err
	}
	var bytes, last int64
	err = eachOfList(message, tfpb.DataType_DT_STRING, func(f wire.Field) error {
		if len(texts) == count {
			return tooMany(count)
		}
		texts, last = append(texts, memory.String(f.Bytes)), int64(len(f.Bytes))
		bytes += last
		return nil
	})
	if err == nil { // the repeats share memory here, but TensorFlow will copy each
		err = charge(bytes + last*int64(count-len(texts)))
	}
	if err != nil {
		return nil, err
	}
	return repeatLast(texts, 1, count), nil
}
