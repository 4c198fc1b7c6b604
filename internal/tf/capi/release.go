package capi

import (
	"sync"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// vacated frees the pool memory that closed models leave. It remembers which blocks earlier searches found in use.
// Otherwise a search would take the emptied blocks of one model for the pool's end, and stop short of the next
// model's. Its blocks are small enough to fit in the gaps that most weights leave.
var vacated = struct {
	sync.Mutex
	idleMemory
}{idleMemory: idleMemory{size: 1 << 20, used: map[uintptr]bool{}}}

// ReleasePool gives the idle pages of oneDNN's pool back to the system, after tensors of so many bytes were freed. It does
// nothing unless GuardMemory has found that pool, and no limit of the user's on it.
func ReleasePool(freed int64) {
	vacated.Lock()
	defer vacated.Unlock()
	if !vacated.pooled {
		return
	}
	vacated.emptyPool(min(freed, memory.PoolProbe()))
}
