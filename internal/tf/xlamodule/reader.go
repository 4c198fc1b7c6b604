package xlamodule

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
)

// reader reads the bytecode's primitives. The readers of one module share
// their first error, after which they give only zeros.
type reader struct {
	data []byte
	// offset is where the data starts in the module.
	offset uint64
	err    *error
}

func (r *reader) fail(cause string) { *r.err = cmp.Or(*r.err, errors.New(cause)) }

func (r *reader) more() bool { return len(r.data) > 0 && *r.err == nil }

// take returns a reader of the next bytes.
func (r *reader) take(size uint64) reader {
	if size > uint64(len(r.data)) {
		r.fail("it ends too soon")
	}
	if *r.err != nil {
		return reader{err: r.err}
	}
	part := reader{r.data[:size], r.offset, r.err}
	r.data, r.offset = r.data[size:], r.offset+size
	return part
}

func (r *reader) byte() byte {
	if data := r.take(1).data; len(data) == 1 {
		return data[0]
	}
	return 0
}

// number reads an integer. The zeros at the low end of its first byte count the bytes that follow.
func (r *reader) number() uint64 {
	first := r.byte()
	following := bits.TrailingZeros8(first)
	var rest [8]byte
	copy(rest[:], r.take(uint64(following)).data)
	high := binary.LittleEndian.Uint64(rest[:])
	if first == 0 {
		return high
	}
	return (high<<8 | uint64(first)) >> (following + 1)
}

// flagged reads an integer whose lowest bit is a flag.
func (r *reader) flagged() (uint64, bool) {
	n := r.number()
	return n >> 1, n&1 != 0
}

// times yields n times, but stops at the first error. So a loop that reads ends with the data, however large a damaged
// n is.
func (r *reader) times(n uint64) func(yield func() bool) {
	return func(yield func() bool) {
		for n > 0 && *r.err == nil && yield() {
			n--
		}
	}
}

func (r *reader) skipNumbers(n uint64) {
	for range r.times(n) {
		r.number()
	}
}

// text reads up to a NUL.
func (r *reader) text() string {
	text, _, _ := bytes.Cut(r.data, []byte{0})
	r.take(uint64(len(text)) + 1)
	return string(text)
}

// section reads a section's header, and returns a reader of its content.
func (r *reader) section() (id byte, content reader) {
	const aligned = 0x80
	id, size := r.byte(), r.number()
	if id&aligned != 0 {
		alignment := max(r.number(), 1)
		r.take((alignment - r.offset%alignment) % alignment)
	}
	return id &^ aligned, r.take(size)
}

// at returns the item of a table that an index names.
func at[T any](r *reader, table []T, index uint64) (item T) {
	if index >= uint64(len(table)) {
		r.fail("an index is out of range")
		return item
	}
	return table[index]
}
