package memory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxAttempts lets a call lose to so many others, one after another.
	maxAttempts = 16
	// maxGuesses is how often it is repeated when another call may have been in its way, but nothing shows that it was.
	maxGuesses = 2
	// brief is how long a first attempt may have taken to be repeated out of turn.
	brief = 300 * time.Millisecond
	// linger is how long other calls get to return, and their callers to let go of the results.
	linger = 160 * time.Millisecond
	poll   = 20 * time.Millisecond
)

// turn is held by the one call that may try again. Lock it by sending; unlike a mutex, that wait can be cancelled.
var turn = make(chan struct{}, 1)

// attempts has a key for the latest attempt of each call in Retry.
var attempts sync.Map

// An attempt is one run of a call.
type attempt struct {
	ended atomic.Bool
	// Its rivals, which ran while something was refused, leave word here as they end: how long the longest took, of those
	// that were refused themselves and of the others.
	refusedRival, otherRival atomic.Int64

	// refused says that it lacked memory that it might get at another time.
	refused bool
	took    time.Duration
	// othersHeld is what the process held once a refused attempt had freed its own.
	othersHeld int64
}

// Rebase says that what the process now holds is there to stay, as after it has loaded a model.
func Rebase() { ledger.least.Store(resident()) }

// Retry runs a call, which reports whether it failed for lack of memory. If other calls were in its way, and it is
// repeatable, it runs again when they have made room. Such calls take turns. The error is the context's, if that ends a wait.
//
// Waiting at the allocation would not do: two calls that each hold half of what they need would wait for each other, and
// on threads that the other calls need.
func Retry(ctx context.Context, repeatable bool, call func() (exhausted bool)) error {
	a := &attempt{}
	defer func() { attempts.Delete(a) }()
	if a.run(call); !repeatable {
		return nil
	}
	hasTurn := false
	for n, guesses := 1, 0; n < maxAttempts && a.refused; n++ {
		// A small call that met a full process must not wait for all the large ones.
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
		ReleaseIdle() // or what it took would stay in pools, out of the service's reach
		a.othersHeld = resident()
	}
}

// matchedBy says whether a rival ran long enough to have filled a like share of memory. It may have freed that unseen.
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

// awaitRoom waits for the process to hold much less than it did, and reports whether it does. It gives up once the calls
// that are running now have ended, and sooner if the process holds little more than at rest.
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
