package checkpoint

import (
	"encoding/binary"
	"math/bits"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Slice is a box within a tensor: an extent for each dimension.
type Slice []Extent

// Extent is a range of one dimension.
type Extent struct{ Start, Length int64 }

// whole returns the slice that is all of a shape.
func whole(shape []int64) Slice {
	s := make(Slice, len(shape))
	for i, size := range shape {
		s[i].Length = size
	}
	return s
}

func (s Slice) shape() []int64 {
	shape := make([]int64, len(s))
	for i, extent := range s {
		shape[i] = extent.Length
	}
	return shape
}

// count returns the number of elements in a slice that fits a valid shape.
func (s Slice) count() int64 {
	count := int64(1)
	for _, extent := range s {
		count *= extent.Length
	}
	return count
}

func (s Slice) fits(shape []int64) bool {
	if len(s) != len(shape) {
		return false
	}
	for i, extent := range s {
		if extent.Start < 0 || extent.Length < 0 || extent.Length > shape[i]-extent.Start {
			return false
		}
	}
	return true
}

func (s Slice) overlaps(other Slice) bool {
	for i, a := range s {
		if b := other[i]; max(a.Start, b.Start) >= min(a.Start+a.Length, b.Start+b.Length) {
			return false
		}
	}
	return true
}

func (s Slice) proto() *tfpb.TensorSliceProto {
	saved := &tfpb.TensorSliceProto{}
	for _, extent := range s {
		length := &tfpb.TensorSliceProto_Extent_Length{Length: extent.Length}
		saved.Extent = append(saved.Extent, &tfpb.TensorSliceProto_Extent{Start: extent.Start, HasLength: length})
	}
	return saved
}

// sliceOf reads a saved slice, where an extent with no length is all of its dimension.
func sliceOf(saved *tfpb.TensorSliceProto, shape []int64) (s Slice, ok bool) {
	if len(saved.GetExtent()) != len(shape) {
		return nil, false
	}
	s = whole(shape)
	for i, extent := range saved.GetExtent() {
		if s[i].Start = extent.GetStart(); extent.GetHasLength() != nil {
			s[i].Length = extent.GetLength()
		}
	}
	return s, s.fits(shape)
}

// sliceKey returns the index's key for a valid slice of a tensor. It is in TensorFlow's "ordered code",
// whose bytes sort as the values do: the number 0, the name, the rank, and each start and length.
func sliceKey(name string, saved *tfpb.TensorSliceProto) string {
	key := []byte{0}
	for _, b := range []byte(name) {
		if key = append(key, b); b == 0 || b == 0xff {
			key = append(key, ^b)
		}
	}
	key = append(key, 0, 1) // ends the name
	if rank := len(saved.GetExtent()); rank == 0 {
		key = append(key, 0)
	} else {
		key = append(key, 1, byte(rank)) // a number follows its count of bytes
	}
	for _, extent := range saved.GetExtent() {
		if key = appendOrdered(key, extent.GetStart()); extent.GetHasLength() == nil {
			key = append(key, 0x7f) // a length of -1
		} else {
			key = appendOrdered(key, extent.GetLength())
		}
	}
	return string(key)
}

// appendOrdered appends a number that is not negative, in ordered code's signed form. A code of n bytes is n 1 bits, a
// 0 bit, and then the number, big-endian.
func appendOrdered(key []byte, number int64) []byte {
	var room [10]byte
	binary.BigEndian.PutUint64(room[2:], uint64(number))
	code := room[len(room)-(bits.Len64(uint64(number))/7+1):]
	for bit := range code {
		code[bit/8] |= 0x80 >> (bit % 8)
	}
	return append(key, code...)
}
