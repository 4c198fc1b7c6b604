package ydf

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/wire"
)

// A field is one of a message's, with the place where its value goes.
type field struct {
	number protowire.Number
	into   any
}

// decode reads some fields of a message. It leaves a destination unchanged if the
// message lacks its field, and appends to lists. A message or a string goes to a
// func([]byte) error, or into a *[]byte, which is then not nil even if it is empty.
func decode(message []byte, fields ...field) error {
	return wire.EachField(message, func(f wire.Field) error {
		for _, wanted := range fields {
			if wanted.number == f.Number {
				return store(f, wanted.into)
			}
		}
		return nil
	})
}

func store(f wire.Field, into any) error {
	kind := protowire.VarintType
	switch to := into.(type) {
	case *bool:
		*to = f.Bits != 0
	case *int32:
		*to = int32(f.Bits)
	case *int64:
		*to = int64(f.Bits)
	case *float32:
		*to, kind = toFloat(f.Bits), protowire.Fixed32Type
	case *float64:
		*to, kind = math.Float64frombits(f.Bits), protowire.Fixed64Type
	case *[]byte:
		*to, kind = f.Bytes, protowire.BytesType
	case *[]int32:
		return addAll(f, protowire.VarintType, to, func(bits uint64) int32 { return int32(bits) })
	case *[]float32:
		return addAll(f, protowire.Fixed32Type, to, toFloat)
	case *[]float64:
		return addAll(f, protowire.Fixed64Type, to, math.Float64frombits)
	case func([]byte) error:
		if kind = protowire.BytesType; f.Kind == kind {
			return to(f.Bytes)
		}
	}
	if f.Kind != kind {
		return wire.ErrMalformed
	}
	return nil
}

func addAll[T any](f wire.Field, kind protowire.Type, list *[]T, convert func(bits uint64) T) (err error) {
	return f.EachNumber(kind, func(bits uint64) error {
		*list, err = memory.Append(*list, convert(bits))
		return err
	})
}

func toFloat(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }
