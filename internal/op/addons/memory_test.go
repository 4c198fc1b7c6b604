//go:build slow

// Each of these tests starts a process of its own.

package addons_test

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/isatest"
)

// onPlainMalloc runs the test again in a process whose large tensors come straight from the
// system, and reports whether this is that process. Elsewhere freed memory that the allocator
// has kept hides any growth, and oneDNN's allocator waits ten seconds before it fails.
func onPlainMalloc(t *testing.T) bool {
	const inChild = "OPBRIDGE_TEST_MEMORY"
	if os.Getenv(inChild) != "" {
		return true
	}
	if isatest.NativeOnly() {
		return false // these tests are about the fallback
	}
	child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1", "MALLOC_MMAP_THRESHOLD_=65536", "TF_ENABLE_ONEDNN_OPTS=0")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	t.Logf("%s", out)
	return false
}

// fallbackMemoryIsWithin requires that the fallback's peak memory is at most a
// multiple of the bytes of its inputs and outputs. The copy of each output that
// the test receives counts too. The tensors should be some megabytes each.
func fallbackMemoryIsWithin(t *testing.T, multiple float64, newCall func() call) {
	if !onPlainMalloc(t) {
		return
	}
	c := newCall()
	outputs, err := c.run(ways["fallback"]) // also starts the sessions
	require.NoError(t, err)
	bytes := 0
	for _, tensor := range append(outputs, c.inputs...) {
		bytes += len(tensor.Data)
	}
	require.NoError(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
	before := peakResidentBytes(t)
	_, err = c.run(ways["fallback"])
	require.NoError(t, err)
	ratio := float64(peakResidentBytes(t)-before) / float64(bytes)
	t.Logf("peak is %.1f times the %d kB of inputs and outputs", ratio, bytes>>10)
	require.Positive(t, ratio, "the outputs alone must show")
	require.LessOrEqual(t, ratio, multiple)
}

func peakResidentBytes(t *testing.T) int {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kilobytes << 10
}

func TestAdjustHsvMemory(t *testing.T) { fallbackMemoryIsWithin(t, 2, largeAdjustment) }

func TestComponentsMemory(t *testing.T) { fallbackMemoryIsWithin(t, 5, largeComponents) }

// Padded images would be 400 times the inputs, and a copy for each displacement 40 times.
var padded, paddedSize = correlator{3, 4, 20, 1, 600, "NHWC"}, imageSize{2, 64, 64, 64}

func TestCorrelationCostMemory(t *testing.T) {
	fallbackMemoryIsWithin(t, 4, func() call { return padded.of(padded.large(paddedSize)[:2]...) })
}

func TestCorrelationCostGradMemory(t *testing.T) {
	fallbackMemoryIsWithin(t, 4, func() call { return padded.of(padded.large(paddedSize)...) })
}

func TestCorrelationCostFailsAtOnceWithoutMemory(t *testing.T) {
	if !onPlainMalloc(t) {
		return
	}
	a := zeros(f32, 1, 1, 1, 1)
	for way, prefix := range ways {
		_, err := correlator{1, 1 << 21, 1, 1, 1 << 21, "NHWC"}.of(a, a).run(prefix) // 64 TB
		require.ErrorContains(t, err, "OOM", way)
	}
}

func TestDistanceTransformMemory(t *testing.T) { fallbackMemoryIsWithin(t, 5, largeDistanceTransform) }

func TestEmbeddingBagMemory(t *testing.T) {
	// All the rows at once would be 50 times the inputs and output.
	fallbackMemoryIsWithin(t, 4, func() call { return bag("SUM", largeBags(2048, 128, 1024, 256)[:3]...) })
}

func TestEmbeddingBagGradMemory(t *testing.T) {
	fallbackMemoryIsWithin(t, 4, func() call { return bag("SUM", largeBags(2048, 128, 1024, 256)...) })
}

func TestProjectiveTransformMemory(t *testing.T) { fallbackMemoryIsWithin(t, 4, largeProjection) }

// One channel is the worst case, since the indices are then most of the memory.
func TestResamplerMemory(t *testing.T) {
	fallbackMemoryIsWithin(t, 8, func() call { return resample(largeWarp(2, 512, 1)[:2]...) })
}

func TestResamplerGradMemory(t *testing.T) {
	fallbackMemoryIsWithin(t, 8, func() call { return resample(largeWarp(2, 512, 1)...) })
}
