package memory

import (
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

var system = os.DirFS("/")

// ledger is the process's account of its memory.
var ledger struct {
	// limit is from SetLimit, or 0.
	limit  atomic.Int64
	survey atomic.Pointer[survey]
	// promised is the running total of bytes granted, and kept the total of those that Linux has since counted, or that
	// were never allocated. The difference is memory that is granted but does not show yet.
	promised, kept atomic.Int64
	// least is the lowest resident memory of the process since it last loaded a model: an estimate of its size at rest.
	least atomic.Int64
	// refusals counts the allocations that did not fit, but might at another time.
	refusals atomic.Int64
}

// SetLimit bounds what the process itself may hold. The limits of the machine and the cgroups still apply.
func SetLimit(bytes int64) { ledger.limit.Store(bytes) }

// Limit returns the most that the process may hold, by the lowest of all its limits.
func Limit() int64 { return read().limit }

// A survey is a reading of all the files under /proc and /sys that give the limits, which takes 100 µs or more. For
// surveyLasts afterwards, only the process's resident memory is read again.
type survey struct {
	reading
	taken time.Time
}

const surveyLasts = time.Second

func takeSurvey() *survey {
	before := resident()
	b := readBounds(system)
	// Other threads allocate and free meanwhile. The lower figure errs on the safe side.
	s := &survey{reading{b, min(before, resident())}, time.Now()}
	ledger.survey.Store(s)
	return s
}

// read returns the state of memory now, not counting the promises that are outstanding.
func read() reading {
	s := ledger.survey.Load()
	if s == nil || time.Since(s.taken) > surveyLasts {
		s = takeSurvey()
	}
	r := reading{s.bounds, resident()}
	r.left -= r.own - s.own
	if limit := ledger.limit.Load(); limit > 0 {
		r.bounds = r.within(limit, r.own)
	}
	if r.own < ledger.least.Load() {
		ledger.least.Store(r.own)
	}
	return r
}

// promise grants bytes if they fit and leave spare bytes free. The caller must add them to ledger.kept once it has
// written to them. promise also returns the reading on which it decided.
func promise(bytes, spare int64) (r reading, ok bool) {
	if s := ledger.survey.Load(); s != nil && bytes >= s.margin() {
		takeSurvey() // other processes may have grown
	}
	for reclaimed := false; ; {
		// kept is loaded before memory is read, so a block that is being written may count twice, but cannot be missed.
		kept, promised := ledger.kept.Load(), ledger.promised.Load()
		r = read()
		r.left -= promised - kept
		switch {
		case bytes > r.limit:
			return r, false
		case r.shortfall(bytes, spare) <= 0:
			if ledger.promised.CompareAndSwap(promised, promised+bytes) {
				return r, true
			}
		case reclaimed:
			if bytes+r.reserve(bytes) <= r.limit-ledger.least.Load() {
				ledger.refusals.Add(1)
			}
			return r, false
		default:
			reclaim(r.shortfall(bytes, spare))
			reclaimed = true
		}
	}
}

// reclaiming is held only while memory is short.
var reclaiming struct {
	sync.Mutex
	releaseC func(probe int64)
}

// OnShortage sets the function that gives C's idle memory back to the system. To find a pool's idle blocks, it may
// allocate from that pool for a moment, without writing; probe limits how much, as PoolProbe does.
func OnShortage(release func(probe int64)) {
	reclaiming.Lock()
	defer reclaiming.Unlock()
	reclaiming.releaseC = release
}

// PoolProbe returns the most bytes that may be allocated from oneDNN's pool, and left unwritten, to find its idle
// blocks.
func PoolProbe() int64 { return read().poolProbe() }

// ReleaseIdle gives C's idle memory back to the system.
func ReleaseIdle() { reclaim(0) }

// reclaim gives C's idle memory back to the system. If that frees fewer than wanted bytes, and Go's heap is large
// enough to make up the rest, it also collects Go's garbage.
func reclaim(wanted int64) {
	before := read()
	reclaiming.Lock()
	if reclaiming.releaseC != nil {
		reclaiming.releaseC(before.poolProbe())
	}
	reclaiming.Unlock()
	wanted -= max(before.own-resident(), 0)
	if heap := measureHeap(); wanted > 0 && heap.used+heap.idle >= wanted {
		debug.FreeOSMemory()
	}
	takeSurvey()
}
