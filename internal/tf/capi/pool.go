package capi

import (
	"sync/atomic"
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/sys/heap"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// idleMemory gives back to the system the free memory that TensorFlow's allocator
// and malloc keep. It is not safe for concurrent use.
type idleMemory struct {
	allocator
	// size is the size of the blocks that emptyPool takes from oneDNN's pool. used marks the blocks, by
	// address divided by size, that have ever been found to hold resident pages.
	size uintptr
	used map[uintptr]bool
}

func (m *idleMemory) release(probe int64) {
	heap.Release(func() {
		if m.pooled {
			m.emptyPool(probe)
		}
	})
}

// searches counts the calls of emptyPool that are running.
var searches atomic.Int32

// emptyPool allocates the pool's free blocks, discards their pages, and frees them again. The pool's size cannot be read, and it
// grows when asked for more. But it gives out its oldest memory first, so we stop after probe bytes that it had never used.
func (m *idleMemory) emptyPool(probe int64) {
	const alignment, leastPooled = 64, 256 << 10
	if m.used == nil {
		m.size, m.used = uintptr(max(probe/128, leastPooled)), map[uintptr]bool{}
	}
	// Keep other calls out of the pool meanwhile. They would get fresh blocks past those that are
	// held here, and each search would then have to go further than the last.
	searches.Add(1)
	guard.credit.Store(0)
	defer guard.credit.Store(0)
	defer searches.Add(-1)
	self := uintptr(unsafe.Pointer(m.object))
	for probe > 0 {
		block := invoke(m.allocateRaw, self, alignment, m.size)
		if block == 0 {
			return
		}
		defer invoke(m.deallocateRaw, self, block) // not before the end, or the pool would give it out again
		if memory.Discard(pointerAt(block), int(m.size)) {
			m.used[block/m.size] = true
		} else if !m.used[block/m.size] {
			probe -= int64(m.size)
		}
	}
}
