package prepare

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// maxRested bounds how many threads a session may have resting at once.
const maxRested = 1024

// waiters runs the steps that may wait on a queue, and works around a fault in TensorFlow.
//
// A queue identifies a waiting step by an address on its thread's stack, and keeps a stopped step on its list for as long
// as an older step still waits. If the same thread starts another such step meanwhile, that has the same address, and
// neither its timeout nor closing the session can stop it. So after a failed step, its thread rests: it stays locked to an
// idle goroutine until the older steps have ended.
type waiters struct {
	mu sync.Mutex
	// running holds a channel for each step, which is closed at its end.
	running map[chan struct{}]bool
	rested  int
}

func newWaiters() *waiters { return &waiters{running: map[chan struct{}]bool{}} }

// run runs a step on a thread that can rest afterwards. If w is nil, it simply runs it on this goroutine.
func (w *waiters) run(ctx context.Context, step capi.FedStep) (fetched []tensor.Tensor, err error) {
	if w == nil {
		return step.Run(ctx)
	}
	ended := make(chan struct{})
	w.mu.Lock()
	w.running[ended] = true
	w.mu.Unlock()
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		fetched, err = step.Run(ctx)
		if others := w.end(ended, err != nil); others != nil {
			w.rest(others)
		}
	}()
	<-ended
	return fetched, err
}

// end records that a step has ended. If its thread must rest, it returns the steps to wait for.
func (w *waiters) end(ended chan struct{}, failed bool) (others []chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.running, ended)
	close(ended)
	if !failed || len(w.running) == 0 || w.rested == maxRested {
		return nil
	}
	w.rested++
	return slices.Collect(maps.Keys(w.running))
}

func (w *waiters) rest(others []chan struct{}) {
	for _, ended := range others {
		<-ended
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rested--
}
