package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The kinds of large checkpoint. Each writes about size bytes.
var large = map[string]func(w *Writer, size int64) error{
	"one_tensor": func(w *Writer, size int64) error {
		return w.Add(Entry{"v", float, []int64{size / 4}}, nil, rand.NewChaCha8([32]byte{}))
	},
	"many_tensors": func(w *Writer, size int64) (err error) {
		for i := range 64 {
			err = w.Add(Entry{fmt.Sprint(i), float, []int64{size / 4 / 64}}, nil, rand.NewChaCha8([32]byte{}))
		}
		return err
	},
	"long_strings":  func(w *Writer, size int64) error { return addStrings(w, 8, size/8) },
	"short_strings": func(w *Writer, size int64) error { return addStrings(w, size/32, 31) },
}

func addStrings(w *Writer, count, length int64) error {
	return w.AddStrings(Entry{"v", text, []int64{count}}, nil, slices.Repeat([]string{strings.Repeat("s", int(length))}, int(count)))
}

func TestVerifyTakesAFixedAmountOfMemory(t *testing.T) {
	for name, fill := range large {
		allocated := func(size int64) int64 {
			prefix := write(t, func(w *Writer) { require.NoError(t, fill(w, size)) })
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.NoError(t, check(t, prefix))
			runtime.ReadMemStats(&after)
			return int64(after.TotalAlloc - before.TotalAlloc)
		}
		require.Less(t, allocated(16<<20), allocated(16<<10)+64<<10, name)
	}
}

func TestVerifyKeepsNoShardOpen(t *testing.T) {
	prefix := write(t, func(w *Writer) {
		for i := range 200 {
			require.NoError(t, w.AddTensor(fmt.Sprint(i), floats(1)))
			require.NoError(t, w.NextShard())
		}
	})
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // finalizers would close leaked files, and hide the leak
	r := open(t, prefix)
	before, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	require.NoError(t, r.Verify(t.Context()))
	after, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	require.Len(t, after, len(before))
}

// BenchmarkVerify opens and checks 2 GB. It reports the process's peak resident memory while it does, on Linux.
func BenchmarkVerify(b *testing.B) {
	const size = 2 << 30
	for name, fill := range large {
		b.Run(name, func(b *testing.B) {
			prefix := write(b, func(w *Writer) { require.NoError(b, fill(w, size)) })
			debug.FreeOSMemory()
			const resetPeak = "5"
			require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, check(b, prefix))
			}
			status, err := os.ReadFile("/proc/self/status")
			require.NoError(b, err)
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			var kilobytes float64
			_, err = fmt.Sscan(peak, &kilobytes)
			require.NoError(b, err)
			b.ReportMetric(kilobytes/1024, "peak-MB")
		})
	}
}
