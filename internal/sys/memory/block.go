package memory

import (
	"fmt"
	"os"
	"unsafe"
)

// Terms say how an allocator in C may go on until it next calls Take.
type Terms struct {
	// Credit is how many bytes it may allocate.
	Credit int64
	// Pool says whether they may come from a pool that keeps what is freed.
	Pool bool
	// Cache is as CacheRoom returns it.
	Cache int64
}

// CacheRoom returns how many bytes any one cache may hold.
func CacheRoom() int64 { return read().cache() }

// Take returns a block of C memory from allocate, or nil if there is no room for it. allocate is told whether the block may
// come from a pool.
func Take(bytes uintptr, allocate func(pool bool) unsafe.Pointer) (unsafe.Pointer, Terms) {
	size := int64(min(uint64(bytes), unlimited))
	r, ok := promise(size, 0)
	var block unsafe.Pointer
	if ok {
		block = allocate(r.mayPool() && size < r.large())
		keep(block, size)
		r.left -= size
	}
	return block, Terms{r.credit(), r.mayPool(), r.cache()}
}

// keep writes to each page of a promised block, so that the kernel counts it. The promise shrinks as it goes, or other
// calls would find the block counted twice.
func keep(block unsafe.Pointer, size int64) {
	if block == nil {
		ledger.kept.Add(size)
		return
	}
	const piece = 1 << 20
	for start := int64(0); start < size; start += piece {
		touch(unsafe.Slice((*byte)(unsafe.Add(block, start)), min(piece, size-start)))
	}
}

// touch stays a call, at which the collector can stop this goroutine. On C's thread, a loop with none held it up to the end.
//
//go:noinline
func touch(piece []byte) {
	for i, page := 0, os.Getpagesize(); i < len(piece); i += page {
		piece[i] = 0
	}
	ledger.kept.Add(int64(len(piece)))
}

// Advice words the limit and the remedy, for the error of a block that Take has refused.
func Advice() string {
	return fmt.Sprintf("the process is limited to %d MiB; %s", read().limit>>20, remedy)
}
