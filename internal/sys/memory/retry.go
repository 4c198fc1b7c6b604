package memory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxAttempts bounds the runs of one call, which may lose the memory to a different call each time.
	maxAttempts = 16
	// maxGuesses bounds the retries that are made only because a long call ran at the same time, with no sign that
	// memory has been freed since.
	maxGuesses = 2
	// A call whose first attempt took no longer than brief is retried once without waiting for turn.
	brief = 300 * time.Millisecond
	// linger is how long awaitRoom waits for other calls to return, and for their callers to free the results.
	linger = 160 * time.Millisecond
	poll   = 20 * time.Millisecond
)

// turn lets only one call retry at a time. Lock it by sending; unlike a mutex, that wait can be cancelled.
var turn = make(chan struct{}, 1)

// attempts has a key for the latest attempt of each call in Retry.
var attempts sync.Map

// An attempt is one run of a call.
type attempt struct {
	ended atomic.Bool
	// A rival is another attempt, during which some allocation was refused. As it ends, it records its duration here,
	// if that is the longest so far: in refusedRival if it failed for lack of memory itself, and otherwise in
	// otherRival.
	refusedRival, otherRival atomic.Int64

	// refused says that the attempt failed for lack of memory that might be free at another time.
	refused bool
	took    time.Duration
	// othersHeld is what the process held once a refused attempt had freed its own.
	othersHeld int64
}

// Rebase takes what the process now holds as its size at rest. Call it after loading a model.
func Rebase() { ledger.least.Store(resident()) }

// Retry runs a call, which reports whether it failed for lack of memory. If it did, it is repeatable, and other calls
// seem to have held that memory, it runs again once they have freed it. Calls that retry do so one at a time. The error
// is the context's, if that ends a wait.
//
// The call fails and starts again because waiting inside the allocation could deadlock: two calls that each hold half
// of what they need would wait for each other, and would block threads that the other calls need.
func Retry(ctx context.Context, repeatable bool, call func() (exhausted bool)) error {
	a := &attempt{}
	defer func() { attempts.Delete(a) }()
	if a.run(call); !repeatable {
		return nil
	}
	hasTurn := false
	for n, guesses := 1, 0; n < maxAttempts && a.refused; n++ {
		// A short call that failed while large ones filled the memory must not queue behind all their retries.
		if !hasTurn && (n > 1 || a.took > brief) {
			select {
			case turn <- struct{}{}:
				hasTurn = true
				defer func() { <-turn }()
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		switch freed, err := a.awaitRoom(ctx); {
		case err != nil:
			return err
		case freed || a.matchedBy(&a.refusedRival):
		case guesses < maxGuesses && a.matchedBy(&a.otherRival):
			guesses++
		default:
			return nil
		}
		attempts.Delete(a)
		a = &attempt{}
		a.run(call)
	}
	return nil
}

func (a *attempt) run(call func() bool) {
	attempts.Store(a, nil)
	defer a.ended.Store(true)
	start, refusals := time.Now(), ledger.refusals.Load()
	exhausted := call()
	if ledger.refusals.Load() == refusals {
		return
	}
	a.refused, a.took = exhausted, time.Since(start)
	for _, other := range a.others() {
		longest := &other.otherRival
		if exhausted {
			longest = &other.refusedRival
		}
		longest.Store(max(longest.Load(), int64(a.took)))
	}
	if exhausted {
		ReleaseIdle() // or what the attempt freed would stay in C's pools, where Go cannot use it
		a.othersHeld = resident()
	}
}

// matchedBy says whether a rival ran at least half as long as this attempt, and so may have taken about as much memory.
// The rival may have freed it before awaitRoom looked, so a retry can succeed even though no drop was seen.
func (a *attempt) matchedBy(rival *atomic.Int64) bool {
	return time.Duration(rival.Load()) >= max(a.took/2, poll)
}

func (a *attempt) others() (others []*attempt) {
	attempts.Range(func(other, _ any) bool {
		if other != a {
			others = append(others, other.(*attempt))
		}
		return true
	})
	return others
}

// awaitRoom waits for the process's memory to drop by reading.large, and reports whether it did. It keeps waiting while
// memory is well above its size at rest and a call that was running at the start still is. If just one of those holds,
// it gives up after linger, and if neither does, at once.
func (a *attempt) awaitRoom(ctx context.Context) (freed bool, err error) {
	rivals, held := a.others(), a.othersHeld
	for idle := time.Duration(0); ; {
		rivals = slices.DeleteFunc(rivals, func(rival *attempt) bool { return rival.ended.Load() })
		r := read()
		held = max(held, r.own)
		crowded, running := r.own-ledger.least.Load() >= r.large(), len(rivals) > 0
		if freed = held-r.own >= r.large(); freed || !crowded && !running || idle >= linger {
			return freed, nil
		}
		pause := max(poll, idle)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if !crowded || !running {
			idle += pause
		}
		if crowded && !running {
			reclaim(r.large())
		}
	}
}
