// Package memory makes allocations whose size a request chooses. Go cannot recover from an allocation that fails, and a
// container that passes its limit is killed, so a large one is refused unless the process has room for it.
//
// A caller neither locks nor releases anything: Linux's own accounts say what is in use. Between the grant of an
// allocation and its showing in those accounts, this package counts it itself, as a "promise".
package memory

import (
	"errors"
	"fmt"
	"runtime/debug"
	"unsafe"
)

// MaxResult is the most bytes that one call of a Go kernel may give, and that any one of its buffers may take.
const MaxResult = 1 << 30

// small is the size under which an allocation is not checked, since the check would take longer than the allocation.
const small = 4 << 20

var (
	// ErrTooLarge is the error of an allocation past MaxResult.
	ErrTooLarge = fmt.Errorf("the result is too large: it would take more than %d bytes; send less at a time", MaxResult)
	// ErrExhausted is the error of an allocation that the process has no room for now.
	ErrExhausted = errors.New("too little memory is free")
)

// Admit calls allocate if there is room for that many bytes. allocate must write to all that it allocates, in Go or in
// C, so that Linux counts it. Twice that many bytes must be free, since Go lets garbage grow in proportion to its live
// heap.
func Admit(bytes int, allocate func()) error {
	if bytes < small {
		allocate()
		return nil
	}
	size := int64(bytes)
	if most := addressRoom(system, measureHeap()); size > most {
		debug.FreeOSMemory()
		if most = addressRoom(system, measureHeap()); size > most {
			return exhausted(size, most)
		}
	}
	if r, ok := promise(size, size); !ok {
		return exhausted(size, min(r.left/2, r.left-r.reserve(size)))
	}
	defer ledger.kept.Add(size)
	allocate()
	return nil
}

func exhausted(bytes, most int64) error {
	return fmt.Errorf("%w: the call needs %d MiB more, and may take %d; %s", ErrExhausted, bytes>>20, max(most, 0)>>20, remedy)
}

const remedy = "send less at a time, or give the process more memory"

// Grow is slices.Grow, with an error in place of an allocation that is too large. On an error it returns s.
func Grow[S ~[]E, E any](s S, n int) (S, error) {
	if n <= cap(s)-len(s) {
		return s, nil
	}
	return reallocate(s, n)
}

func reallocate[S ~[]E, E any](s S, n int) (S, error) {
	size := max(int(unsafe.Sizeof(*new(E))), 1)
	most := MaxResult / size
	if n > most-len(s) {
		return s, ErrTooLarge
	}
	capacity := min(max(len(s)+n, 2*cap(s)), most)
	err := Admit(capacity*size, func() {
		grown := make(S, capacity)
		copy(grown, s)
		if capacity*size >= small {
			clear(grown[len(s):]) // a page that was never written is not counted yet
		}
		s = grown[:len(s)]
	})
	return s, err
}

// Resize returns n elements, in the array of s if that is large enough. Their values are not defined.
func Resize[S ~[]E, E any](s S, n int) (S, error) {
	s, err := Grow(s[:0], n)
	if err != nil {
		return s, err
	}
	return s[:n], nil
}

// Append is append, with the error of Grow.
func Append[S ~[]E, E any](s S, elements ...E) (S, error) {
	s, err := Grow(s, len(elements))
	if err != nil {
		return s, err
	}
	return append(s, elements...), nil
}

// CopyString returns a copy of bytes, or the error of Admit.
func CopyString(bytes []byte) (text string, err error) {
	err = Admit(len(bytes), func() { text = string(bytes) })
	return text, err
}
