// Package wire reads the fields of a protobuf message in place, for messages that are too many or too large for
// generated code.
package wire

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed is the error for bytes that are not the message that was expected.
var ErrMalformed = errors.New("it is not that protobuf message, or is cut short")

// A Field has Bits if it is a number, and else Bytes.
type Field struct {
	Number protowire.Number
	Kind   protowire.Type
	Bits   uint64
	Bytes  []byte
}

// EachField visits a message's fields in order, and stops at the first error.
func EachField(message []byte, visit func(Field) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeTag(message)
		if size < 0 {
			return ErrMalformed
		}
		f := Field{Number: number, Kind: kind}
		if message = message[size:]; kind == protowire.BytesType {
			f.Bytes, size = protowire.ConsumeBytes(message)
		} else {
			f.Bits, size = consumeNumber(message, kind)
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

// consumeNumber gives a negative size for an error, and for a group, which none of our messages has.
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

// EachNumber visits what a field adds to a list of numbers of some kind, whether or not that is packed.
func (f Field) EachNumber(kind protowire.Type, visit func(bits uint64) error) error {
	if f.Kind == kind {
		return visit(f.Bits)
	}
	if f.Kind != protowire.BytesType {
		return ErrMalformed
	}
	for data := f.Bytes; len(data) > 0; {
		bits, size := consumeNumber(data, kind)
		if size < 0 {
			return ErrMalformed
		}
		if err := visit(bits); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}
