package checkpoint

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Elements of a fixed size lie one after another. Strings and variants have layouts of their own:
//
//	strings:   each length as a varint; the checksum so far; each string's bytes
//	variants:  for each, its length as a varint; its bytes; the checksum so far
//
// A length goes into the checksum as a plain integer, and not as the varint that is stored.

// scratchSize is the size of a buffer in which lengths are gathered, since checksumming a few bytes at a time is slow.
const scratchSize = 4 << 10

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func (x *index) order() byteOrder {
	if x.bigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// appendStringLength appends a string's length as it is checksummed.
func appendStringLength(order byteOrder, to []byte, length uint64) []byte {
	if length > math.MaxUint32 {
		return order.AppendUint64(to, length)
	}
	return order.AppendUint32(to, uint32(length))
}

// check reads a piece of any type, and compares it with its checksums.
func (c *cursor) check(scratch []byte) (err error) {
	switch dtype := c.piece.of.Type; {
	case c.piece.size == 0:
	case dtype == tfpb.DataType_DT_STRING:
		var total uint64
		if total, err = c.stringLengths(scratch, func(uint64) {}); err == nil {
			err = c.copyTo(io.Discard, total)
		}
	case dtype == tfpb.DataType_DT_VARIANT:
		err = c.checkVariants(scratch)
	default:
		err = c.copyTo(io.Discard, c.left())
	}
	if err != nil {
		return err
	}
	return c.finish()
}

// stringLengths visits and checks the lengths at the start of a piece of strings, and returns their sum.
func (c *cursor) stringLengths(scratch []byte, visit func(length uint64)) (total uint64, err error) {
	order, pending := c.files.reader.order(), scratch[:0]
	for range c.piece.count {
		length, err := c.varint()
		if err != nil {
			return 0, err
		}
		if total += length; length > c.left() || total > c.left() {
			return 0, c.changed()
		}
		visit(length)
		if pending = appendStringLength(order, pending, length); len(pending) > len(scratch)-8 {
			c.crc, pending = extend(c.crc, pending), scratch[:0]
		}
	}
	c.crc = extend(c.crc, pending)
	return total, c.checkSoFar(scratch)
}

func (c *cursor) checkVariants(scratch []byte) error {
	if c.files.reader.bigEndian {
		return blame(c.files.reader.pathOf(c.piece),
			fmt.Errorf("is from a big-endian machine, and TensorFlow cannot convert its variant tensor %q", c.piece.of.Name))
	}
	for range c.piece.count {
		length, err := c.varint()
		if err != nil {
			return err
		}
		c.crc = extend(c.crc, binary.LittleEndian.AppendUint64(scratch[:0], length))
		if err := c.copyTo(io.Discard, length); err != nil {
			return err
		}
		if err := c.checkSoFar(scratch); err != nil {
			return err
		}
	}
	return nil
}

// checkSoFar reads a checksum of what came before it in the piece.
func (c *cursor) checkSoFar(scratch []byte) error {
	stored := scratch[:0]
	for len(stored) < 4 {
		taken, err := c.take(uint64(4 - len(stored)))
		if err != nil {
			return err
		}
		stored = append(stored, taken...)
	}
	if c.files.reader.order().Uint32(stored) != mask(c.crc) {
		return c.changed()
	}
	c.crc = extend(c.crc, stored)
	return nil
}
