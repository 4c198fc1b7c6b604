package capi

import (
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"
)

// allocator is TensorFlow's C++ object that allocates tensors on the CPU. The C API does not reach it, so this file
// relies on the Itanium C++ ABI, and checks the class and its table of virtual functions before it trusts them.
type allocator struct {
	// object starts with the address of its table's first function.
	object *uintptr
	// pooled says that it is oneDNN's allocator, which keeps blocks of 256 KiB or more in a pool, and never gives
	// them back. Both allocators release a pointer that is not from a pool with C's free.
	pooled                     bool
	allocateRaw, deallocateRaw uintptr
	// variants are the base class's other allocating functions, which all call AllocateRaw. A subclass's overrides might not.
	variants []uintptr
}

// vtable is a table of virtual functions. An allocator has about twenty; the entries after those are never called.
type vtable struct {
	_         uintptr // the offset to the whole object
	class     *typeInfo
	functions [40]uintptr
}

// typeInfo is std::type_info.
type typeInfo struct {
	_    uintptr
	name *[64]byte // mangled, and ended by a NUL
}

// The first functions of an allocator are two destructors, Name and AllocateRaw(alignment, bytes).
const nameSlot, allocateSlot = 2, 3

func pointerAt(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

func (a allocator) table() *vtable {
	return (*vtable)(pointerAt(atomic.LoadUintptr(a.object) - unsafe.Offsetof(vtable{}.functions)))
}

// cpuAllocator returns the process's allocator, if it is one of the two that TensorFlow comes with.
func (rt *TensorFlow) cpuAllocator() (a allocator, known bool) {
	// TensorFlow 2.8 has the older namespace.
	for _, namespace := range []string{"3tsl", "10tensorflow"} {
		get, base := rt.symbol("_ZN"+namespace+"18cpu_allocator_baseEv"), rt.symbol("_ZTVN"+namespace+"9AllocatorE")
		if get == 0 || base == 0 {
			continue
		}
		a.object = (*uintptr)(pointerAt(invoke(get)))
		table := a.table()
		class := table.class.String()
		a.pooled = class == "N10tensorflow15MklCPUAllocatorE"
		inherited := (*vtable)(pointerAt(base)).functions[:]
		slot, ok := deallocateSlot(inherited)
		if ok && (a.pooled || class == "N"+namespace+"12_GLOBAL__N_112CPUAllocatorE") {
			a.allocateRaw, a.deallocateRaw = table.functions[allocateSlot], table.functions[slot]
			a.variants = inherited[allocateSlot+1 : slot]
			return a, true
		}
	}
	return allocator{}, false
}

// String returns the mangled name of a class, without GCC's mark for one that is private to its file.
func (t *typeInfo) String() string {
	if t == nil {
		return ""
	}
	length := 0
	for length < len(t.name) && t.name[length] != 0 {
		length++
	}
	return strings.TrimPrefix(string(t.name[:length]), "*")
}

// deallocateSlot finds DeallocateRaw(pointer), whose place varies, in the table of the allocators' base class. It follows
// the variants of AllocateRaw, and is the third of three pure functions, which all have one address there.
func deallocateSlot(base []uintptr) (slot int, ok bool) {
	pure, after := base[nameSlot], allocateSlot+1
	i := slices.Index(base[after:], pure)
	return after + i, base[allocateSlot] == pure && i >= 0
}

// ownTable is a writable copy of the allocator's table, since the original is read-only.
var ownTable struct {
	head      [2]uintptr
	functions [len(vtable{}.functions)]uintptr
}

// replaceAllocateRaw makes the allocator call another function. Call it only once; other threads may be allocating meanwhile.
func (a allocator) replaceAllocateRaw(function uintptr) {
	*(*vtable)(unsafe.Pointer(&ownTable)) = *a.table()
	ownTable.functions[allocateSlot] = function
	copy(ownTable.functions[allocateSlot+1:], a.variants)
	atomic.StoreUintptr(a.object, uintptr(unsafe.Pointer(&ownTable.functions)))
}
