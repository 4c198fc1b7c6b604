package memory

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// calls is what Retry knows of the process's calls.
var calls struct {
	// running has a key for each attempt that is under way.
	running sync.Map
	// active counts those, and started and refused all that there have been.
	active, started, refused atomic.Int64
}

// turn is held by the one call that may try again. Lock it by sending; unlike a mutex, that wait can be cancelled.
var turn = make(chan struct{}, 1)

const (
	// maxAttempts lets a call lose to so many others, one after another.
	maxAttempts = 16
	// cheap is how long an attempt may have taken to be repeated on the mere chance that another call was in its way.
	cheap = 400 * time.Millisecond
	// linger is how long callers get to let go of their results.
	linger = 300 * time.Millisecond
)

// Rebase says that what the process now holds is there to stay, as after it has loaded a model.
func Rebase() { ledger.least.Store(resident()) }

// Retry runs a call, which reports whether it failed for lack of memory. If other calls were in its way, and it is
// repeatable, it runs again when they have made room. Such calls take turns. It returns the context's error if that
// ends a wait.
//
// Waiting at the allocation would not do: two calls that each hold half of what they need would wait for each other, and
// on threads that the other calls need.
func Retry(ctx context.Context, repeatable bool, call func() (exhausted bool)) error {
	a := try(call)
	if !a.refused || !a.company || !repeatable {
		return nil
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for n := 1; n < maxAttempts && a.refused && a.company; n++ {
		hindered, err := a.awaitRoom(ctx)
		if err != nil || !hindered && (n > 1 || a.took > cheap) {
			return err
		}
		a = try(call)
	}
	return nil
}

// An attempt is one run of a call.
type attempt struct {
	// refused says that it lacked memory that it might get at another time, and company that other calls ran meanwhile.
	refused, company bool
	took             time.Duration
	// refusals counts the allocations that were refused meanwhile, to any call.
	refusals int64
	// refusedBefore is calls.refused at its start, and othersHeld what the process held when it had ended.
	refusedBefore, othersHeld int64
}

func try(call func() bool) *attempt {
	a := &attempt{refusedBefore: calls.refused.Load()}
	start, refusals, number := time.Now(), ledger.refusals.Load(), calls.started.Add(1)
	a.company = calls.active.Add(1) > 1
	calls.running.Store(a, nil)
	exhausted := call()
	calls.running.Delete(a)
	calls.active.Add(-1)
	if a.refusals = ledger.refusals.Load() - refusals; exhausted && a.refusals > 0 {
		calls.refused.Add(1)
		a.refused, a.took = true, time.Since(start)
		a.company = a.company || calls.started.Load() > number
		reclaim(0) // or what it took would stay in pools, out of the service's reach
		a.othersHeld = resident()
	}
	return a
}

// awaitRoom reports whether other calls hindered a refused attempt: one was refused too, or they have since freed much.
// It waits for that while the process holds much more than at rest, and a call that is running now could be the cause.
func (a *attempt) awaitRoom(ctx context.Context) (hindered bool, err error) {
	var rivals []any
	calls.running.Range(func(rival, _ any) bool {
		rivals = append(rivals, rival)
		return true
	})
	const poll = 20 * time.Millisecond
	held, start := a.othersHeld, time.Now()
	for lingered := time.Duration(0); ; {
		r := read()
		held = max(held, r.own)
		freed := held-r.own >= r.large()
		hindered = freed || calls.refused.Load() > a.refusedBefore+1
		crowded := r.own-ledger.least.Load() >= r.large()
		// A call that was refused at the same moment may have freed its memory, and not yet returned.
		unsure := !hindered && a.refusals > 1 && time.Since(start) < linger
		if freed || !crowded && !unsure || lingered >= linger {
			return hindered, nil
		}
		pause := max(poll, lingered)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if rivals = stillRunning(rivals); len(rivals) == 0 {
			lingered += pause
			reclaim(r.large())
		}
	}
}

func stillRunning(attempts []any) (running []any) {
	for _, a := range attempts {
		if _, ok := calls.running.Load(a); ok {
			running = append(running, a)
		}
	}
	return running
}
