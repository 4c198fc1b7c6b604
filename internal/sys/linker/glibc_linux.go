package linker

import (
	"path/filepath"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// From glibc's dlfcn.h.
const (
	rtldNoLoad    = 0x4
	rtldDiLinkMap = 2
	rtldDiTLSData = 10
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
	dlvsym func(handle Handle, name, version string) uintptr
	dladdr func(address uintptr, info *dlInfo) int32
	dlinfo func(handle Handle, request int32, out unsafe.Pointer) int32
}

var glibc = sync.OnceValue(func() (c glibcExtras) {
	purego.RegisterLibFunc(&c.dlvsym, purego.RTLD_DEFAULT, "dlvsym")
	purego.RegisterLibFunc(&c.dladdr, purego.RTLD_DEFAULT, "dladdr")
	purego.RegisterLibFunc(&c.dlinfo, purego.RTLD_DEFAULT, "dlinfo")
	return c
})

// OpenGlobally loads a library as if the program had been linked to it.
func OpenGlobally(path string) (Handle, error) {
	return dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
}

// OpenLocally loads a library, and keeps its symbols from the others.
func OpenLocally(name string) (Handle, error) {
	return dlopen(name, purego.RTLD_LAZY|purego.RTLD_LOCAL)
}

// Keep returns the handle of a loaded library, which then stays loaded. For any
// other file, such as the executable, it returns Global.
func Keep(path string) Handle {
	h, _ := dlopen(path, purego.RTLD_LAZY|rtldNoLoad)
	return h
}

// FileAt returns the loaded file that holds an address, or "".
func FileAt(address uintptr) string {
	var info dlInfo
	if address == 0 || glibc().dladdr(address, &info) == 0 {
		return ""
	}
	return filepath.Clean(unix.BytePtrToString(info.file))
}

// ThreadLocals returns the calling thread's block of a library's thread-local variables, or nil if it has used none.
// It takes no lock.
func (h Handle) ThreadLocals() (block unsafe.Pointer) {
	glibc().dlinfo(h, rtldDiTLSData, unsafe.Pointer(&block))
	return block
}

func dlopen(path string, mode int) (Handle, error) {
	// dlerror is per thread, and purego fetches it in a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	h, err := purego.Dlopen(path, mode)
	return Handle(h), err
}

// lookUp returns a symbol's address, or 0. An empty version means the default one.
func (h Handle) lookUp(name, version string) uintptr {
	if version != "" {
		return glibc().dlvsym(h, name, version)
	}
	// Locked for the same reason: another thread's dlerror may be being freed.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	address, _ := purego.Dlsym(uintptr(h), name)
	return address
}

func (h Handle) file() (path string, ok bool) {
	var entry *linkMap
	if glibc().dlinfo(h, rtldDiLinkMap, unsafe.Pointer(&entry)) != 0 {
		return "", false
	}
	return filepath.Clean(unix.BytePtrToString(entry.name)), true
}

// withLoaded calls use if a library is loaded already. It never loads one.
func withLoaded(name string, use func(Handle)) {
	if h := Keep(name); h != Global {
		use(h)
		_ = purego.Dlclose(uintptr(h)) // only drops the reference taken above
	}
}
