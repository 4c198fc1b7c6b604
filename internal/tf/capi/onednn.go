package capi

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// TensorFlow's oneDNN kernels, such as its convolutions, do not check that they got their tensors, and crash on a null
// pointer. But each catches dnnl::error, which is how oneDNN itself says that it is out of memory. So the guard raises
// one with each refusal. If no function on the stack catches it, the unwinder returns and changes nothing, and TensorFlow
// gets the null pointer.

// exception is a C++ exception that holds a dnnl::error, laid out as the Itanium C++ ABI says.
type exception struct {
	// The other fields of __cxa_exception are left for the C++ library to use.
	class uintptr
	_     [9]uintptr

	unwind unwindHeader

	table   uintptr
	status  int32
	message uintptr

	// The storage that the fields above point to: a std::type_info, the class's name and the message.
	classInfo  [2]uintptr
	name, text [64]byte
}

// unwindHeader is _Unwind_Exception.
type unwindHeader struct {
	vendor  uint64
	cleanup uintptr
	_       [2]uintptr
}

// thrower makes exceptions. Its fields are addresses in the C and C++ libraries.
type thrower struct {
	calloc, threadGlobals, classInfoTable, exceptionTable, cleanup uintptr
	// spare holds one reusable exception for each thread. They are never freed, since we are not told when one goes uncaught.
	spare sync.Map
}

// newThrower returns nil if a function is missing.
func (rt *TensorFlow) newThrower() *thrower {
	t := &thrower{
		calloc: rt.symbol("calloc"), threadGlobals: rt.symbol("__cxa_get_globals"),
		classInfoTable: rt.symbol("_ZTVN10__cxxabiv117__class_type_infoE"), exceptionTable: rt.symbol("_ZTVSt9exception"),
	}
	if min(t.calloc, t.threadGlobals, t.classInfoTable, t.exceptionTable) == 0 {
		return nil
	}
	// C++ adds 1 to the thread's count of uncaught exceptions at a throw, and subtracts 1 at a catch. Ours may never
	// be caught, so it adds its 1 in the cleanup function, which runs only after a catch.
	t.cleanup = purego.NewCallback(func(_, _ uintptr) {
		const uncaughtExceptions = 8 // its offset in __cxa_eh_globals
		*(*uint32)(pointerAt(invoke(t.threadGlobals) + uncaughtExceptions))++
	})
	return t
}

// outOfMemory returns an exception for the calling thread to raise, or 0.
func (t *thrower) outOfMemory(bytes uintptr) uintptr {
	const gnuCPlusPlus, dnnlOutOfMemory = 0x474e5543432b2b00, 1
	const firstFunction = unsafe.Offsetof(vtable{}.functions)
	thread := invoke(t.threadGlobals)
	block, ok := t.spare.Load(thread)
	if !ok {
		block = invoke(t.calloc, 1, unsafe.Sizeof(exception{}))
		t.spare.Store(thread, block)
	}
	e := (*exception)(pointerAt(block.(uintptr)))
	if e == nil {
		return 0
	}
	*e = exception{
		class:     uintptr(unsafe.Pointer(&e.classInfo)),
		unwind:    unwindHeader{vendor: gnuCPlusPlus, cleanup: t.cleanup},
		table:     t.exceptionTable + firstFunction,
		status:    dnnlOutOfMemory,
		message:   uintptr(unsafe.Pointer(&e.text)),
		classInfo: [2]uintptr{t.classInfoTable + firstFunction, uintptr(unsafe.Pointer(&e.name))},
	}
	copy(e.name[:], "N4dnnl5errorE") // classes match by name
	copy(e.text[:], fmt.Sprintf("Out of memory allocating %d bytes", bytes))
	return uintptr(unsafe.Pointer(&e.unwind))
}
