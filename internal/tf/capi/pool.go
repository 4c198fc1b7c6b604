package capi

import (
	"sync/atomic"
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/sys/heap"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// idleMemory gives back to the system what an allocator and malloc keep for later. It is not safe for concurrent use.
type idleMemory struct {
	allocator
	// size is that of the blocks that are taken from oneDNN's pool. used holds the addresses, divided by it, at which the
	// pool has been seen in use.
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

// emptyPool takes the pool's free blocks, discards their pages, and puts them back. Nothing tells where the pool ends, and
// it grows when asked for more. But it gives out its oldest memory first, so we stop after probe bytes that it never used.
func (m *idleMemory) emptyPool(probe int64) {
	const alignment, leastPooled = 64, 256 << 10
	if m.used == nil {
		m.size, m.used = uintptr(max(probe/128, leastPooled)), map[uintptr]bool{}
	}
	// A call that used the pool meanwhile would get its far end, and so each search would reach further than the last.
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
