package memory

import (
	"fmt"
	"os"
	"unsafe"
)

// Terms tell an allocator in C what it may do before it must call Take again.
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

// keep fulfils a promise: it writes to each page of the block, so that Linux counts the page as used. The promise is
// reduced piece by piece, or other calls would see the written pages counted twice.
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

// touch is not inlined, so that the garbage collector has a function call at which to stop this goroutine. On a thread
// that C started, a loop with no calls would make the collector wait until the loop ended.
//
//go:noinline
func touch(piece []byte) {
	for i, page := 0, os.Getpagesize(); i < len(piece); i += page {
		piece[i] = 0
	}
	ledger.kept.Add(int64(len(piece)))
}

// Advice returns the text that gives the limit and the remedy, for the error about a block that Take has refused.
func Advice() string {
	return fmt.Sprintf("the process is limited to %d MiB; %s", read().limit>>20, remedy)
}
