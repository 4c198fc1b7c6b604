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

// maxRested bounds the threads that a session keeps out of use.
const maxRested = 1024

// waiters runs the steps that may wait on a queue, around a fault of TensorFlow's.
//
// A queue knows a step by an address on its thread's stack, and lists a stopped one for as long as an older one
// still waits. If that thread takes another such step meanwhile, the queue mistakes the two, and nothing can
// stop the second: neither its timeout nor closing the session. So the thread rests until the older steps have ended.
type waiters struct {
	mu sync.Mutex
	// running holds a channel for each step, which is closed at its end.
	running map[chan struct{}]bool
	rested  int
}

func newWaiters() *waiters { return &waiters{running: map[chan struct{}]bool{}} }

// run takes a step. With nil, it does so on this goroutine.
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

// end notes that a step has ended. If its thread is to rest, it returns the steps to outlast.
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
