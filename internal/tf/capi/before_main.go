package capi

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

// Until main starts, Go blocks every call into Go from a thread that C started, as TensorFlow's threads are. So in an
// init function, a model with a Go kernel would hang, unless its nodes run on the caller's own thread.

// onCaller is the InterOpThreadPool that has TensorFlow run a step's nodes on the calling thread.
const onCaller = -1

var mainStarted = sync.OnceValue(func() *atomic.Bool {
	var started atomic.Bool
	onceCallbacksRun(func() { started.Store(true) })
	return &started
})

// isBeforeMain reports whether the program is still running its init functions. It may stay true for a moment longer.
func isBeforeMain() bool { return !mainStarted().Load() }

// onceCallbacksRun calls do as soon as TensorFlow's threads can call Go, which a C thread of our own finds out by trying.
// Once main has started, it waits for that call.
func onceCallbacksRun(do func()) {
	done := make(chan struct{})
	start := purego.NewCallback(func(uintptr) uintptr {
		do()
		close(done)
		return 0
	})
	var thread uintptr
	if int32(invoke(linker.Global.Symbol("pthread_create"), uintptr(unsafe.Pointer(&thread)), 0, start, 0)) != 0 {
		return // TensorFlow will not start its threads either
	}
	invoke(linker.Global.Symbol("pthread_detach"), thread)
	select {
	case <-done:
	case <-time.After(100 * time.Millisecond): // main has yet to start
	}
}
