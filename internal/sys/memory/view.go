package memory

import (
	"unsafe"
)

// Plain is a type whose values are their bytes alone.
type Plain interface {
	bool | int8 | uint8 | int16 | ~uint16 | int32 | uint32 | int64 | uint64 | float32 | float64 | complex64 | complex128
}

// View returns data as numbers without copying it, unless it is misaligned. Any bytes left over are dropped. The numbers
// are in the machine's byte order, which is little-endian wherever opbridge runs.
func View[T Plain](data []byte) []T {
	size := int(unsafe.Sizeof(*new(T)))
	count := len(data) / size
	if count == 0 {
		return nil
	}
	if uintptr(unsafe.Pointer(&data[0]))%uintptr(size) == 0 {
		return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), count)
	}
	aligned := make([]T, count)
	copy(Bytes(aligned), data)
	return aligned
}

// Bytes returns the bytes of numbers without copying them.
func Bytes[T Plain](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(*new(T))))
}

// String returns data as a string without copying it. Nothing may write to data afterwards.
func String(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// StringBytes returns the bytes of a string without copying them. Nothing may write to them.
func StringBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
