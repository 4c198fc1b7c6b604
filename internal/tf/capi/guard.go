package capi

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// The guard stands in front of TensorFlow's allocator, and refuses a tensor that the process has no room for. TensorFlow
// then fails that op with RESOURCE_EXHAUSTED. Its own limits would do so only after blocking all allocations for 10 s.
//
// Measuring free memory is slow, so the guard keeps a credit: the bytes that may be allocated before it measures again. Most
// tensors only subtract from that, in a few instructions: see guard_amd64.s. When it runs out, allocateMeasured measures and
// renews it.
var guard guardState

type guardState struct {
	// credit is how many more bytes may be allocated without measuring.
	credit atomic.Int64
	// onCredit is the function that allocates while there is credit: original, or the assembly's system.
	onCredit atomic.Uintptr
	// original is TensorFlow's AllocateRaw, and measured is allocateMeasured.
	original, measured uintptr
	// These are the addresses of the C library's memalign and bsearch, and of _Unwind_RaiseException.
	memalign, bsearch, raise uintptr
	// pooled says that the allocator is oneDNN's. Otherwise thrower and caches are nil.
	pooled  bool
	thrower *thrower
	caches  *threadCaches
	// refusedAt is the time of the last refusal.
	refusedAt atomic.Pointer[time.Time]
}

// unguarded is the size under which a tensor is never refused, since TensorFlow does not check every small allocation for failure.
const unguarded = 1 << 10

// The addresses of the assembly functions guarded and system. The assembly sets them, so they are 0 on other architectures.
var guardEntry, systemEntry uintptr

var guarding sync.Once

// GuardMemory makes TensorFlow's ops fail, from now on, if their tensors do not fit in memory. It does
// nothing if the user has chosen an allocator or a limit in TensorFlow's own settings. It makes
// TensorFlow choose its allocator for good, as the first tensor would.
func (rt *TensorFlow) GuardMemory() {
	guarding.Do(func() {
		cpu, ok := rt.cpuAllocator()
		if !ok || guardEntry == 0 || userRules(os.Getenv, cpu.pooled) {
			return
		}
		guard.original, guard.measured = cpu.allocateRaw, purego.NewCallback(allocateMeasured)
		guard.memalign, guard.bsearch, guard.raise = rt.symbol("memalign"), rt.symbol("bsearch"), rt.symbol("_Unwind_RaiseException")
		if guard.pooled = cpu.pooled; guard.pooled {
			limitSharedCache(memory.CacheRoom())
			guard.caches = rt.findThreadCaches()
			if guard.raise != 0 {
				guard.thrower = rt.newThrower()
			}
		}
		guard.onCredit.Store(guard.original)
		vacated.Lock()
		vacated.allocator = cpu
		vacated.Unlock()
		memory.OnShortage((&idleMemory{allocator: cpu}).release)
		onceCallbacksRun(func() { cpu.replaceAllocateRaw(guardEntry) })
	})
}

// userRules says whether TensorFlow's settings put another allocator in charge, or give this one a limit.
// TF_CPU_BFC_MEM_LIMIT_IN_MB does nothing by itself, nor does TF_MKL_ALLOC_MAX_BYTES without oneDNN's pool.
func userRules(getenv func(string) string, pooled bool) bool {
	bfc := strings.ToLower(getenv("TF_CPU_ALLOCATOR_USE_BFC"))
	return bfc == "1" || bfc == "true" || pooled && getenv("TF_MKL_ALLOC_MAX_BYTES") != ""
}

// allocateMeasured is AllocateRaw for when the credit has run out. With a refusal, it may give an exception to raise.
func allocateMeasured(allocator, alignment, bytes uintptr, exception *uintptr) uintptr {
	from := func(pool bool) uintptr {
		if pool && searches.Load() == 0 {
			return guard.original
		}
		return systemEntry
	}
	block, terms := memory.Take(bytes, func(pool bool) unsafe.Pointer { return pointerAt(invoke(from(pool), allocator, alignment, bytes)) })
	if guard.caches != nil {
		terms.Credit = guard.caches.limit(terms)
	}
	guard.credit.Store(terms.Credit)
	if was := guard.onCredit.Swap(from(terms.Pool)); guard.pooled && was == guard.original && !terms.Pool {
		memory.ReleaseIdle() // memory is getting short, and the pool may be the cause
	}
	if block == nil {
		now := time.Now()
		guard.refusedAt.Store(&now)
		if guard.thrower != nil {
			*exception = guard.thrower.outOfMemory(bytes)
		}
	}
	return uintptr(block)
}
