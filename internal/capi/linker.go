package capi

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/locate"
)

// From glibc's dlfcn.h.
const (
	rtldNoLoad    = 0x4
	rtldDiLinkMap = 2
)

// dlInfo is Dl_info.
type dlInfo struct {
	file *byte
	_    [3]uintptr // the base, and the nearest symbol with its address
}

// linkMap is the public start of struct link_map.
type linkMap struct {
	_    uintptr // the base
	name *byte
}

// glibcExtras are the dynamic linker's calls that purego does not wrap.
type glibcExtras struct {
	dlvsym func(handle uintptr, name, version string) uintptr
	dladdr func(address uintptr, info *dlInfo) int32
	dlinfo func(handle uintptr, request int32, out **linkMap) int32
}

var glibc = sync.OnceValue(func() (c glibcExtras) {
	purego.RegisterLibFunc(&c.dlvsym, purego.RTLD_DEFAULT, "dlvsym")
	purego.RegisterLibFunc(&c.dladdr, purego.RTLD_DEFAULT, "dladdr")
	purego.RegisterLibFunc(&c.dlinfo, purego.RTLD_DEFAULT, "dlinfo")
	return c
})

func dlopen(path string, mode int) (uintptr, error) {
	// dlerror is per thread, and purego fetches it in a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, mode)
}

// dlsym returns a symbol's address, or 0. An empty version means the default one.
func dlsym(handle uintptr, name, version string) uintptr {
	if version != "" {
		return glibc().dlvsym(handle, name, version)
	}
	// Locked for the same reason: another thread's dlerror may be being freed.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	address, _ := purego.Dlsym(handle, name)
	return address
}

// withLoaded calls use if a library is loaded already. It never loads one.
func withLoaded(name string, use func(handle uintptr)) {
	if handle, err := dlopen(name, purego.RTLD_LAZY|rtldNoLoad); err == nil {
		use(handle)
		_ = purego.Dlclose(handle) // only drops the reference taken above
	}
}

// fileAt returns the loaded file that holds an address, or "".
func fileAt(address uintptr) string {
	var info dlInfo
	if address == 0 || glibc().dladdr(address, &info) == 0 {
		return ""
	}
	return filepath.Clean(goString(info.file))
}

func goString(p *byte) string {
	n := 0
	for p != nil && *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}

// Linker answers from this process's dynamic linker. It loads nothing.
type Linker struct{}

// Loaded returns the file of the loaded library with a soname or path.
func (Linker) Loaded(name string) (path string, ok bool) {
	withLoaded(name, func(handle uintptr) {
		var entry *linkMap
		if ok = glibc().dlinfo(handle, rtldDiLinkMap, &entry) == 0; ok {
			path = filepath.Clean(goString(entry.name))
		}
	})
	return path, ok
}

// Defines reports whether a loaded library or its dependencies define a symbol.
// An empty library means the global scope, and an empty version any.
func (Linker) Defines(library, symbol, version string) (found bool) {
	if library == "" {
		return dlsym(purego.RTLD_DEFAULT, symbol, version) != 0
	}
	withLoaded(library, func(handle uintptr) { found = dlsym(handle, symbol, version) != 0 })
	return found
}

// SearchPath returns where the dynamic linker looks for dependencies: the
// folders of LD_LIBRARY_PATH, and the system's.
func (Linker) SearchPath() (environment, system []string) {
	return filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), locate.SystemFolders()
}

// SetKernelThreads sets the thread count of our loaded kernel library.
func SetKernelThreads(library string, count int) error {
	const symbol = "opbridge_set_threads"
	var address uintptr
	withLoaded(library, func(handle uintptr) { address = dlsym(handle, symbol, "") })
	if address == 0 {
		return fmt.Errorf("%s has no %s; rebuild it with `opbridge build`", library, symbol)
	}
	purego.SyscallN(address, uintptr(count))
	return nil
}
