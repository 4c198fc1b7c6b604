package tensor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// maxRepeated bounds what a constant may fill in by repeating its last value.
const maxRepeated = 1 << 24

// FromProto returns the value of a constant of bools, numbers or strings. It may share the proto's bytes.
func FromProto(value *tfpb.TensorProto) (Tensor, error) {
	t := Tensor{Type: value.GetDtype(), Data: value.GetTensorContent()}
	for _, dim := range value.GetTensorShape().GetDim() {
		t.Shape = append(t.Shape, dim.GetSize())
	}
	count, err := Count(t.Shape)
	if err == nil && KindOf(t.Type) == Opaque {
		err = fmt.Errorf("a %s constant cannot be read", TypeName(t.Type))
	}
	if err != nil {
		return t, err
	}
	if len(t.Data) > 0 && KindOf(t.Type) == String {
		t.Strings, err = UnpackStrings(t.Data, count)
		t.Data = nil
		return t, err
	}
	if len(t.Data) > 0 {
		return t, t.Check()
	}
	t.Data = nil
	for _, s := range value.GetStringVal() {
		t.Strings = append(t.Strings, string(s))
	}
	appendAll(&t, slices.Concat(value.GetIntVal(), value.GetHalfVal()), func(v int32) uint64 { return uint64(v) })
	appendAll(&t, value.GetInt64Val(), func(v int64) uint64 { return uint64(v) })
	appendAll(&t, value.GetUint32Val(), func(v uint32) uint64 { return uint64(v) })
	appendAll(&t, value.GetUint64Val(), func(v uint64) uint64 { return v })
	appendAll(&t, value.GetFloatVal(), func(v float32) uint64 { return uint64(math.Float32bits(v)) })
	appendAll(&t, value.GetDoubleVal(), math.Float64bits)
	// These list each number's real and imaginary parts in turn.
	for _, part := range value.GetScomplexVal() {
		t.Data = binary.LittleEndian.AppendUint32(t.Data, math.Float32bits(part))
	}
	for _, part := range value.GetDcomplexVal() {
		t.Data = binary.LittleEndian.AppendUint64(t.Data, math.Float64bits(part))
	}
	appendAll(&t, value.GetBoolVal(), func(v bool) uint64 { return map[bool]uint64{true: 1}[v] })

	// A short list is filled up with its last value, and an empty one with zeros.
	size, rest := SizeOf(t.Type), max(count-t.Len(), 0)
	switch {
	case rest > maxRepeated:
		return t, fmt.Errorf("a constant of shape %v is too large to fill in", t.Shape)
	case t.Len() == 0:
		t.Data, t.Strings = make([]byte, rest*size), make([]string, rest*(1-min(size, 1)))
	case size == 0:
		t.Strings = append(t.Strings, slices.Repeat(t.Strings[len(t.Strings)-1:], rest)...)
	default:
		t.Data = append(t.Data, bytes.Repeat(t.Data[len(t.Data)-size:], rest)...)
	}
	return t, t.Check()
}

// UnpackStrings reads raw content, which has the length of each string as a varint, and then all their bytes.
// The strings share content's memory.
func UnpackStrings(content []byte, count int) ([]string, error) {
	malformed := fmt.Errorf("its tensor_content is not that of %d strings", count)
	rest := content
	for range count {
		_, size := binary.Uvarint(rest)
		if size <= 0 {
			return nil, malformed
		}
		rest = rest[size:]
	}
	unpacked := make([]string, count)
	for i := range unpacked {
		length, size := binary.Uvarint(content)
		if length > uint64(len(rest)) {
			return nil, malformed
		}
		unpacked[i], content, rest = memory.String(rest[:length]), content[size:], rest[length:]
	}
	if len(rest) > 0 {
		return nil, malformed
	}
	return unpacked, nil
}

func appendAll[T any](t *Tensor, values []T, bits func(T) uint64) {
	if SizeOf(t.Type) > 8 {
		return // the type is complex128, for which TensorFlow ignores these lists
	}
	for _, value := range values {
		t.AppendBits(bits(value))
	}
}
