package capi

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

// From 2.15 on, TensorFlow leaks some 800 bytes for each failed step that has a timeout, several devices, or a function that is
// not inlined. That is the step's rendezvous, which it adds to a global list so that remote workers can still learn the error. A
// session in one process has no use for it, but only an inline C++ function, ReleaseAbortedRendezvous, empties the list. This
// file does the same, which goes past the C API. So it acts only on the releases whose layouts our tests cover, and only on
// objects of the expected class. Otherwise the bytes still leak.

const (
	listSymbol   = "_ZN10tensorflow15LocalRendezvous16aborted_rendezs_E"
	mutexSymbol  = "_ZN10tensorflow15LocalRendezvous19aborted_rendezs_mu_E"
	deleteSymbol = "_ZThn8_N10tensorflow32RefCountedIntraProcessRendezvousD0Ev"
)

// cRendezvous is the start of a tensorflow::Rendezvous.
type cRendezvous struct {
	_       uintptr // the methods of RendezvousInterface
	counted cRefCounted
}

// cRefCounted is tsl::core::RefCounted.
type cRefCounted struct {
	methods *struct{ _, delete, notifyDeleted uintptr }
	count   atomic.Int64
}

// cVector is the start of a std::vector.
type cVector struct{ begin, end atomic.Uintptr }

// abortedList is TensorFlow's global list of the rendezvous of failed steps.
type abortedList struct {
	vector *cVector
	mutex  uintptr
	// locking returns the mutex's functions, or zeros. Finding them takes milliseconds.
	locking func() (lock, unlock uintptr)
	// deleteLocal is the destructor of the class of rendezvous that serves one process.
	deleteLocal uintptr
}

// abortedSteps is set when the runtime is opened. It stays nil if the runtime
// has no such list, or one whose layout we do not know.
var abortedSteps *abortedList

func (rt *TensorFlow) findAbortedList() *abortedList {
	version, err := abi.ParseVersion(rt.Version)
	newest := slices.MaxFunc(abi.TestedRuntimes(), abi.Version.Compare)
	list, mutex, deleteLocal := rt.symbol(listSymbol), rt.symbol(mutexSymbol), rt.symbol(deleteSymbol)
	if err != nil || version.Major != newest.Major || version.Minor < 15 || version.Minor > newest.Minor || min(list, mutex, deleteLocal) == 0 {
		return nil
	}
	return &abortedList{
		vector: (*cVector)(pointerAt(referredTo(list))), mutex: referredTo(mutex), deleteLocal: deleteLocal,
		locking: sync.OnceValues(func() (lock, unlock uintptr) {
			if version.Minor < 19 {
				return rt.symbol("_ZN3tsl5mutex4lockEv"), rt.symbol("_ZN3tsl5mutex6unlockEv")
			}
			return rt.abseilLocking(linker.FileAt(list))
		}),
	}
}

// referredTo returns the address that a C++ reference holds.
func referredTo(reference uintptr) uintptr { return *(*uintptr)(pointerAt(reference)) }

// release drops the list's references. With an empty list, it costs two loads.
func (l *abortedList) release() {
	if l == nil || l.vector.begin.Load() == l.vector.end.Load() {
		return
	}
	for _, counted := range l.take() {
		if counted.count.Add(-1) == 0 {
			invoke(counted.methods.notifyDeleted, uintptr(unsafe.Pointer(counted)))
			invoke(l.deleteLocal, uintptr(unsafe.Pointer(counted)))
		}
	}
}

// take removes from the list, and returns, the rendezvous that are local to this process.
func (l *abortedList) take() (taken []*cRefCounted) {
	lock, unlock := l.locking()
	if lock == 0 || unlock == 0 {
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	invoke(lock, l.mutex)
	defer invoke(unlock, l.mutex)

	const size = unsafe.Sizeof(uintptr(0))
	begin := l.vector.begin.Load()
	all := unsafe.Slice((*uintptr)(pointerAt(begin)), (l.vector.end.Load()-begin)/size)
	kept := slices.DeleteFunc(all, func(address uintptr) bool {
		counted := &(*cRendezvous)(pointerAt(address)).counted
		isLocal := counted.methods.delete == l.deleteLocal
		if isLocal {
			taken = append(taken, counted)
		}
		return isLocal
	})
	l.vector.end.Store(begin + uintptr(len(kept))*size)
	return taken
}
