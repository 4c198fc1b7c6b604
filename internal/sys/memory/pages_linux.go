package memory

import (
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// resident returns the bytes that the process holds, less the files that it has mapped. It takes about a microsecond.
func resident() int64 {
	var line [128]byte
	n, _ := statm().ReadAt(line[:], 0)
	return ownPages(string(line[:n])) * int64(os.Getpagesize())
}

// statm stays open. It is nil without /proc, and then reads nothing.
var statm = sync.OnceValue(func() *os.File {
	file, _ := os.Open("/proc/self/statm")
	return file
})

// Discard gives the whole pages of a block of C memory back to the system, and reports whether any was in use. The block
// stays valid, but its content is lost.
func Discard(block unsafe.Pointer, size int) bool {
	page := os.Getpagesize()
	skip := int(-uintptr(block) % uintptr(page))
	if size < skip+page {
		return false
	}
	states := make([]byte, (size-skip)/page)
	pages := unsafe.Slice((*byte)(unsafe.Add(block, skip)), len(states)*page)
	_, _, failed := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), uintptr(unsafe.Pointer(&states[0])))
	inUse := failed == 0 && slices.ContainsFunc(states, func(state byte) bool { return state&1 != 0 })
	return inUse && unix.Madvise(pages, unix.MADV_DONTNEED) == nil
}
