// Package soak runs opbridge as a busy service would, and watches for wrong answers
// and for growth. `make soak` runs it in full, and `make soak-short` a small part.
package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/heap"
)

// The work comes in equal rounds, with a measurement after each.
const rounds = 10

// plainMalloc turns off malloc's per-thread caches and arenas.
const plainMalloc = "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"

// form is the size of a soak.
type form struct {
	// calls and loads are per round.
	calls, loads int
	warmUpRounds int
	malloc       string
	cHeapGrowth  int // in KiB
	timeLimit    string
}

// Malloc's per-thread caches and arenas look like a leak until they are full. The short form
// does without them. The full form waits, which takes some 1,500 loads with tokenizers.
func chosenForm(w workload) form {
	f := form{calls: 100_000, loads: 100, warmUpRounds: 4, cHeapGrowth: 4096, timeLimit: "45m"}
	if testing.Short() {
		f.calls, f.loads, f.cHeapGrowth, f.timeLimit = 2_000, 2, 512, "4m"
		f.malloc = plainMalloc
	} else if w.hasTokenizers {
		f.warmUpRounds = 20
	}
	if w.hasTokenizers {
		f.calls /= 5 // A tokenizer's request runs many stock ops for each of ours.
	}
	return f
}

func TestSoak(t *testing.T) {
	library := os.Getenv("OPBRIDGE_TEST_LIBRARY")
	require.NotEmpty(t, library, "run this with `make soak` or `make soak-short`")
	for _, w := range workloads {
		for _, variant := range [][]string{
			{"default"}, {"one_go_thread", "GOMAXPROCS=1"}, {"one_inter_op_thread", "TF_NUM_INTEROP_THREADS=1"},
		} {
			t.Run(w.name+"/"+variant[0], func(t *testing.T) {
				if os.Getenv("SOAK_CHILD") != "" {
					soak(t, w)
					return
				}
				// A deadlock runs into the child's time limit, which prints every stack.
				cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
					fmt.Sprint("-test.short=", testing.Short()), "-test.timeout="+chosenForm(w).timeLimit)
				cmd.Env = append(append(os.Environ(), variant[1:]...), "GLIBC_TUNABLES="+chosenForm(w).malloc,
					"SOAK_CHILD=1", "XDG_CACHE_HOME="+t.TempDir(),
					"OPBRIDGE_LIBRARY_PATH="+filepath.Dir(library), "TF_CPP_MIN_LOG_LEVEL=2")
				output, err := cmd.CombinedOutput()
				t.Logf("\n%s", output)
				require.NoError(t, err)
				require.Contains(t, string(output), "op calls")
			})
		}
	}
}

func soak(t *testing.T, w workload) {
	report, err := loader.RegisterAll(loader.WithMode(w.mode))
	require.NoError(t, err)
	mish, _ := report.Op("Addons>Mish")
	require.EqualValues(t, w.mode, mish.Provider)

	form, s := chosenForm(w), newService(t, w)
	startThreads(s.callsAtOnce())
	for range form.warmUpRounds {
		require.NoError(t, s.round(form.calls, form.loads))
	}
	warm := measure(t)
	fmt.Printf("warm-up:  %+v\n", warm)
	s.calls.Store(0)
	s.refusals.Store(0)
	s.warmedUp()

	start, last := time.Now(), warm
	// The C heap can drop by megabytes well after the warm-up, which would hide a leak.
	leastCHeap := warm.cHeapKiB
	for round := range rounds {
		require.NoError(t, s.round(form.calls, form.loads))
		last = measure(t)
		leastCHeap = min(leastCHeap, last.cHeapKiB)
		fmt.Printf("round %2d: %+v\n", round+1, last)
	}
	fmt.Printf("%d op calls, %d refused requests and %d model loads in %v\n",
		s.calls.Load(), s.refusals.Load(), rounds*form.loads, time.Since(start).Round(time.Second))
	s.finish(t)

	require.LessOrEqual(t, last.goroutines, warm.goroutines+2)
	require.LessOrEqual(t, last.threads, warm.threads+8)
	require.LessOrEqual(t, last.residentMiB, warm.residentMiB+16)
	require.LessOrEqual(t, last.cHeapKiB, leastCHeap+form.cHeapGrowth)
	require.LessOrEqual(t, last.goHeapKiB, warm.goHeapKiB+256)
	// Each measurement takes one slot itself.
	stride := nextCallback()
	stride = nextCallback() - stride
	require.Equal(t, warm.callback+rounds*stride, last.callback, "callbacks were made")
}

// startThreads leaves Go with this many threads. Go starts one for each call that is inside C at the
// same time, and never ends it, so a busier moment than any in the warm-up would look like a leak.
func startThreads(count int) {
	var locked, done sync.WaitGroup
	locked.Add(count)
	for range count {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

type usage struct {
	// residentMiB leaves out mapped files, whose pages come and go with the page cache.
	residentMiB, cHeapKiB, goHeapKiB, threads, goroutines int
	callback                                              uintptr
}

// nextCallback takes the next of purego's callback slots, which are few, evenly
// spaced and never freed, and returns its address.
func nextCallback() uintptr { return purego.NewCallback(func() {}) }

func measure(t *testing.T) usage {
	// The binding frees tensors and graphs in finalizers.
	for range 3 {
		runtime.GC()
		time.Sleep(20 * time.Millisecond)
	}
	debug.FreeOSMemory()
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	field := func(name string) (value int) {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":")
		_, err := fmt.Sscan(rest, &value)
		require.NoError(t, err)
		return value
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{
		residentMiB: field("RssAnon") >> 10, cHeapKiB: heap.InUse() >> 10, goHeapKiB: int(memory.HeapAlloc >> 10),
		threads: field("Threads"), goroutines: runtime.NumGoroutine(), callback: nextCallback(),
	}
}
