// Package servingwire reads and writes those of TensorFlow Serving's protobuf messages that hold tensors.
//
// Generated code would expand a few bytes of a message into hundreds before any limit could be checked, and would copy
// each tensor twice. These readers call a Charge before they allocate, and what they return may share the message's
// bytes.
package servingwire

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/tf/wire"
)

// Charge is called with the bytes that a tensor will take, before they are allocated. If it returns an error, reading
// stops.
type Charge = func(bytes int64) error

// EachPart visits the fields of a message that are strings or messages.
func EachPart(message []byte, visit func(number protowire.Number, content []byte) error) error {
	return wire.EachField(message, func(f wire.Field) error {
		if f.Kind != protowire.BytesType {
			return nil
		}
		return visit(f.Number, f.Bytes)
	})
}

// readInt sets value to the message's field number 1, if it has that field.
func readInt(message []byte, value *int64) error {
	return wire.EachField(message, func(f wire.Field) error {
		if f.Number == 1 && f.Kind == protowire.VarintType {
			*value = int64(f.Bits)
		}
		return nil
	})
}

// sizeOfPart returns the encoded size of a field with that much content. It counts one byte for the tag, which is right
// for field numbers under 16, as all those of strings and messages here are.
func sizeOfPart(content int) int { return 1 + protowire.SizeBytes(content) }

// appendHeader starts a field whose content, of some size, is to follow.
func appendHeader(message []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.BytesType), uint64(size))
}

func appendPart[Content string | []byte](message []byte, number protowire.Number, content Content) []byte {
	return append(appendHeader(message, number, len(content)), content...)
}

// appendInt leaves out a zero, as protobuf does.
func appendInt(message []byte, number protowire.Number, value int64) []byte {
	if value == 0 {
		return message
	}
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.VarintType), uint64(value))
}
