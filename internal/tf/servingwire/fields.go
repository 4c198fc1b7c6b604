// Package servingwire reads and writes those of TensorFlow Serving's protobuf messages that hold tensors.
//
// Generated code would make a few bytes into hundreds before any limit could see them, and would copy each
// tensor twice. These readers ask before they take memory, and what they return may share the message's bytes.
package servingwire

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Charge is told the bytes that a tensor will take, beforehand. Its error ends the reading.
type Charge = func(bytes int64) error

// ErrMalformed is the error for bytes that are not the message that was expected.
var ErrMalformed = errors.New("it is not that protobuf message, or is cut short")

// A field has bits if it is a number, and else bytes.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	bytes  []byte
}

// eachField stops at the first error.
func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeTag(message)
		if size < 0 {
			return ErrMalformed
		}
		f := field{number: number, kind: kind}
		if message = message[size:]; kind == protowire.BytesType {
			f.bytes, size = protowire.ConsumeBytes(message)
		} else {
			f.bits, size = consumeNumber(message, kind)
		}
		if size < 0 {
			return ErrMalformed
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// consumeNumber gives a negative size for an error. None of these messages has a group.
func consumeNumber(data []byte, kind protowire.Type) (bits uint64, size int) {
	switch kind {
	case protowire.VarintType:
		return protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		word, size := protowire.ConsumeFixed32(data)
		return uint64(word), size
	}
	return 0, -1
}

// EachPart visits the fields of a message that are strings or messages.
func EachPart(message []byte, visit func(number protowire.Number, content []byte) error) error {
	return eachField(message, func(f field) error {
		if f.kind != protowire.BytesType {
			return nil
		}
		return visit(f.number, f.bytes)
	})
}

// readInt sets a value to a message's first field, if it has that.
func readInt(message []byte, value *int64) error {
	return eachField(message, func(f field) error {
		if f.number == 1 && f.kind == protowire.VarintType {
			*value = int64(f.bits)
		}
		return nil
	})
}

// sizeOfPart is for a field whose number is under 16, as are all those that hold messages.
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
