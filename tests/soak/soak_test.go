package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
)

// The work comes in equal rounds, with a measurement after each.
const warmUpRounds, rounds = 4, 10

// form is the size of a soak.
type form struct {
	// calls and loads are per round.
	calls, loads int
	malloc       string
	cHeapGrowth  int // in KiB
	timeLimit    string
}

func chosenForm() form {
	if testing.Short() {
		// Malloc's per-thread caches and arenas take hundreds of loads to fill, which
		// would look like a leak here, so the short form does without them.
		return form{2_000, 2, "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1", 512, "4m"}
	}
	return form{100_000, 100, "", 4096, "45m"}
}

func TestSoak(t *testing.T) {
	library := os.Getenv("OPBRIDGE_TEST_LIBRARY")
	require.NotEmpty(t, library, "run this with `make soak` or `make soak-short`")
	for _, mode := range []loader.Mode{loader.Native, loader.Fallback} {
		for _, variant := range [][]string{
			{"default"}, {"one_go_thread", "GOMAXPROCS=1"}, {"one_inter_op_thread", "TF_NUM_INTEROP_THREADS=1"},
		} {
			t.Run(string(mode)+"/"+variant[0], func(t *testing.T) {
				if os.Getenv("SOAK_CHILD") != "" {
					soak(t, mode)
					return
				}
				// A deadlock runs into the child's time limit, which prints every stack.
				cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
					fmt.Sprint("-test.short=", testing.Short()), "-test.timeout="+chosenForm().timeLimit)
				cmd.Env = append(append(os.Environ(), variant[1:]...), "GLIBC_TUNABLES="+chosenForm().malloc,
					"SOAK_CHILD=1", "OPBRIDGE_LIBRARY_PATH="+filepath.Dir(library), "TF_CPP_MIN_LOG_LEVEL=2")
				output, err := cmd.CombinedOutput()
				t.Logf("\n%s", output)
				require.NoError(t, err)
				require.Contains(t, string(output), "op calls")
			})
		}
	}
}

func soak(t *testing.T, mode loader.Mode) {
	report, err := loader.RegisterAll(loader.WithMode(mode))
	require.NoError(t, err)
	mish, _ := report.Op("Addons>Mish")
	require.EqualValues(t, mode, mish.Provider)

	form, s := chosenForm(), newService(t, mode)
	require.NoError(t, s.round(warmUpRounds*form.calls, warmUpRounds*form.loads))
	warm := measure(t)
	fmt.Printf("warm-up:  %+v\n", warm)
	s.calls.Store(0)
	s.refusals.Store(0)

	start, last := time.Now(), warm
	for round := range rounds {
		require.NoError(t, s.round(form.calls, form.loads))
		last = measure(t)
		fmt.Printf("round %2d: %+v\n", round+1, last)
	}
	fmt.Printf("%d op calls, %d refused requests and %d model loads in %v\n",
		s.calls.Load(), s.refusals.Load(), rounds*form.loads, time.Since(start).Round(time.Second))

	require.LessOrEqual(t, last.goroutines, warm.goroutines+2)
	require.LessOrEqual(t, last.threads, warm.threads+8)
	require.LessOrEqual(t, last.residentMiB, warm.residentMiB+16)
	require.LessOrEqual(t, last.cHeapKiB, warm.cHeapKiB+form.cHeapGrowth)
	require.LessOrEqual(t, last.goHeapKiB, warm.goHeapKiB+256)
	// Each measurement takes one slot itself.
	stride := nextCallback()
	stride = nextCallback() - stride
	require.Equal(t, warm.callback+rounds*stride, last.callback, "callbacks were made")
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
		residentMiB: field("RssAnon") >> 10, cHeapKiB: cHeapBytes() >> 10, goHeapKiB: int(memory.HeapAlloc >> 10),
		threads: field("Threads"), goroutines: runtime.NumGoroutine(), callback: nextCallback(),
	}
}
