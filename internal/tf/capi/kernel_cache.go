package capi

import (
	"debug/elf"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// oneDNN compiles a kernel for each shape that an op meets. It caches those, and TensorFlow caches them again on each
// thread. Requests of varied lengths fill every cache, which takes gigabytes in all, so the guard lowers their capacities
// when memory is short. A cache that is over its capacity does not shrink, but drops a kernel for each that it adds.
const (
	// mostKernels is the capacity that each cache starts with.
	mostKernels = 1024
	// leastKernels is the lowest capacity. One op uses a few kernels together, and would crash if one of them were evicted.
	leastKernels = 16
	// kernelBytes is about what a cache holds for a matrix product, which is the largest kind.
	kernelBytes = 320 << 10
)

func kernelsIn(bytes int64) int64 { return min(max(bytes/kernelBytes, leastKernels), mostKernels) }

// limitSharedCache sets the capacity of oneDNN's own cache, unless the user has. oneDNN reads it with its first kernel.
// It sets the variable for C code only: what os.Setenv sets, the program's child processes would inherit.
func limitSharedCache(bytes int64) {
	const name, olderName = "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "DNNL_PRIMITIVE_CACHE_CAPACITY"
	if kernels := kernelsIn(bytes); kernels < mostKernels && os.Getenv(name)+os.Getenv(olderName) == "" {
		key, value := []byte(name+"\x00"), []byte(strconv.FormatInt(kernels, 10)+"\x00")
		invoke(linker.Global.Symbol("setenv"), uintptr(unsafe.Pointer(&key[0])), uintptr(unsafe.Pointer(&value[0])), 1)
	}
}

// threadCaches finds TensorFlow's caches among the thread-local variables of its library. The first word of each is its
// capacity, which is 0 until the thread has used it.
type threadCaches struct {
	library linker.Handle
	// words is the size of the thread-local variables, in words. named is the index of the word at which the cache of float
	// kernels starts, or -1 in a build that does not export its symbol, such as conda-forge's.
	words, named int
	// sharers is the number of threads among which one cache's budget is divided. A model has a thread for each core.
	sharers int64
	// credit is the last one that limit gave. It doubles with each call that lowers no capacity.
	credit atomic.Int64
}

const wordBytes = int(unsafe.Sizeof(uint64(0)))

// findThreadCaches returns nil if the library cannot be read.
func (rt *TensorFlow) findThreadCaches() *threadCaches {
	file, err := elf.Open(rt.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	locals := slices.IndexFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_TLS })
	if locals < 0 || rt.handle == linker.Global {
		return nil
	}
	c := &threadCaches{library: rt.handle, words: int(file.Progs[locals].Memsz) / wordBytes, named: -1}
	c.sharers = int64(max(runtime.GOMAXPROCS(0)/2, 1))
	runtime.LockOSThread() // both addresses must be one thread's
	defer runtime.UnlockOSThread()
	if address := rt.handle.Symbol("_ZZN10tensorflow19MklPrimitiveFactoryIfE11GetLRUCacheEvE10lru_cache_"); address != 0 {
		c.named = int(address-uintptr(rt.handle.ThreadLocals())) / wordBytes
	}
	return c
}

// limit sets the capacities of the calling thread's caches, and returns the most credit that the guard
// should give. The guard runs on a thread only when the credit runs out there. So while caches are still
// being lowered the credit is kept small, to reach every thread soon.
func (c *threadCaches) limit(terms memory.Terms) (credit int64) {
	const leastCredit = 16 << 10
	credit = 2 * max(c.credit.Load(), leastCredit)
	block := c.library.ThreadLocals()
	if block != nil && setCapacities(unsafe.Slice((*uint64)(block), c.words), c.named, uint64(kernelsIn(terms.Cache/c.sharers))) {
		credit = leastCredit
	}
	c.credit.Store(min(credit, math.MaxInt64/2))
	return min(credit, terms.Credit)
}

// setCapacities sets the capacity of each cache among the variables, and reports whether any was over a quarter higher than that.
func setCapacities(locals []uint64, named int, capacity uint64) (lowered bool) {
	for i, word := range locals {
		if word >= leastKernels && word <= mostKernels && (i == named || looksLikeCache(locals[i:])) {
			locals[i] = capacity
			lowered = lowered || word > capacity+capacity/4
		}
	}
	return lowered
}

// looksLikeCache says whether a capacity is followed by libstdc++'s unordered_map and list, with the same number of entries.
func looksLikeCache(words []uint64) bool {
	const mapSize, mapLoadFactor, listSize = 4, 5, 10
	return len(words) > listSize && words[mapSize] > 0 && words[mapSize] <= mostKernels && words[mapSize] == words[listSize] &&
		math.Float32frombits(uint32(words[mapLoadFactor])) == 1
}
