// Package heap keeps malloc and Go's heap from holding on to the memory of models that are gone.
//
// glibc's malloc has several arenas, and each new version of a model tends to land in different ones. An arena gives
// back only the free space at its end, only during a call of free, and only past a threshold that glibc soon raises to
// 64 MiB. malloc_trim gives back the other free pages, but not those at the arenas' ends. So this package lowers the
// thresholds while a model is loaded or freed. At other times it sets them as high as glibc would, since with low ones
// every call of a model would take page faults for memory that was just given back.
//
// With another malloc, mallopt and malloc_trim are missing or do nothing.
package heap

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

// A threshold is a parameter of mallopt. It has its low value while lowered, a count of callers, is above 0.
type threshold struct {
	parameter, low, high int
	lowered              int // guarded by tuning
}

var (
	tuning sync.Mutex
	// mapping is M_MMAP_THRESHOLD: a block of this size gets its own mapping, unless an arena has room for it already.
	mapping = &threshold{parameter: -3, low: 256 << 10, high: 32 << 20}
	// trimming is M_TRIM_THRESHOLD: how much free space may stay at an arena's end.
	trimming = &threshold{parameter: -1, low: 128 << 10, high: 64 << 20}
)

// Loading gives large blocks their own mappings until done is called, so that they do not grow the arenas. Such blocks
// are a model's weights, and TensorFlow's short-lived copies of them.
func Loading() (done func()) { return mapping.lower() }

// Release calls free, and gives malloc's idle memory back to the system. That locks one arena at a time, so other
// threads that allocate may wait briefly.
func Release(free func()) {
	restore := trimming.lower()
	defer restore()
	free()
	call("malloc_trim", 0)
}

func (t *threshold) lower() (restore func()) {
	t.count(1)
	return func() { t.count(-1) }
}

func (t *threshold) count(change int) {
	if tunedByUser() {
		return
	}
	tuning.Lock()
	defer tuning.Unlock()
	t.lowered += change
	// Setting either threshold stops glibc from adjusting the other too, so both are always set.
	for _, each := range []*threshold{mapping, trimming} {
		value := each.high
		if each.lowered > 0 {
			value = each.low
		}
		call("mallopt", uintptr(each.parameter), uintptr(value))
	}
}

var tunedByUser = sync.OnceValue(func() bool { return userTunes(os.Getenv) })

// userTunes reports whether the environment has one of the settings that stop glibc from moving the thresholds.
func userTunes(getenv func(string) string) bool {
	return slices.ContainsFunc([]string{"mmap_threshold", "trim_threshold", "top_pad", "mmap_max"}, func(name string) bool {
		return getenv("MALLOC_"+strings.ToUpper(name)+"_") != "" || strings.Contains(getenv("GLIBC_TUNABLES"), "glibc.malloc."+name+"=")
	})
}

// call calls a function of the C library, if that has it.
func call(name string, args ...uintptr) {
	if function := linker.Global.Symbol(name); function != 0 {
		purego.SyscallN(function, args...)
	}
}
