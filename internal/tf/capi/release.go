package capi

import (
	"sync"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// vacated is the allocator in which closed models leave room.
var vacated struct {
	sync.Mutex
	allocator
}

// ReleasePool gives the idle pages of oneDNN's pool back to the system, after tensors of so many bytes were freed. It does
// nothing unless GuardMemory has found that pool, and no limit of the user's on it.
func ReleasePool(freed int64) {
	vacated.Lock()
	defer vacated.Unlock()
	if !vacated.pooled {
		return
	}
	// The blocks are small enough to fit where most weights were.
	idle := idleMemory{allocator: vacated.allocator, size: 1 << 20, used: map[uintptr]bool{}}
	idle.emptyPool(min(freed, memory.PoolProbe()))
}
