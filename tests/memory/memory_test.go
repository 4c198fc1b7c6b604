//go:build !race

// These measure the process's memory, to which the race detector adds its own.

package memory

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// In MiB. A call of the legal size fits alone, but not twice.
const limit, legal, huge = 320, 140, 3200

func open(dir string, options ...loader.Option) (*inference.Model, error) {
	return inference.Load(context.Background(), dir, &inference.Options{
		MemoryLimit: limit << 20, MaxRunning: 8, SkipWarmUp: true, Loader: options,
	})
}

func load(t *testing.T) *inference.Model {
	t.Helper()
	model, err := open("testdata/model")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return model
}

// call runs a signature that needs about so many MiB, and checks its answer.
func call(model *inference.Model, signature string, mib int32) error {
	size, err := inference.NewTensor([]int32{mib})
	if err != nil {
		return err
	}
	outputs, err := model.Call(context.Background(), signature, map[string]inference.Tensor{"mib": size})
	if err != nil {
		return err
	}
	y, err := inference.Values[float32](outputs["y"])
	if err == nil && (y[0] < 0.99 || y[0] > 1.01) {
		return fmt.Errorf("%s gave %v, not 1", signature, y[0])
	}
	return err
}

func requireExhausted(t *testing.T, err error, what string) {
	t.Helper()
	var coded *inference.Error
	require.ErrorAs(t, err, &coded, what)
	require.Equal(t, "RESOURCE_EXHAUSTED", coded.Code, "%s: %v", what, err)
	require.ErrorContains(t, err, "give the process more memory", what)
}

// status returns a figure of the kernel's for this process, in MiB.
func status(t *testing.T, name string) int {
	found := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(harness.Read(t, "/proc/self/status"))
	require.NotNil(t, found, name)
	kib, err := strconv.Atoi(string(found[1]))
	require.NoError(t, err)
	return kib >> 10
}

func requireStayedWithinLimit(t *testing.T) {
	t.Helper()
	require.LessOrEqual(t, status(t, "VmHWM")-status(t, "RssFile"), limit)
}

// withEachAllocator runs a test with oneDNN and without, and requires it to stay within the limit.
func withEachAllocator(t *testing.T, test func(*testing.T, *inference.Model)) {
	settings := map[string]string{"oneDNN": "1", "plain": "0"}
	if testing.Short() {
		delete(settings, "plain")
	}
	for name, setting := range settings {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				test(t, load(t))
				requireStayedWithinLimit(t)
			}, func() string { return "TF_ENABLE_ONEDNN_OPTS=" + setting })
		})
	}
}

func TestAHugeRequestFailsAndLeavesItsMemory(t *testing.T) {
	withEachAllocator(t, func(t *testing.T, model *inference.Model) {
		for way := range strings.FieldsSeq("pad fill tile one_hot broadcast attention convolution accumulate accumulate_small") {
			err := call(model, way, huge)
			requireExhausted(t, err, way)
			require.ErrorContains(t, err, fmt.Sprintf("limited to %d MiB", limit))
			require.NoError(t, call(model, way, 4))
		}
		require.Less(t, status(t, "RssAnon"), limit/2)
		require.NoError(t, call(model, "fill", legal))

		requireExhausted(t, call(model, "result", legal), "a result and its copy")
		require.NoError(t, call(model, "result", legal/3))

		_, err := open("testdata/heavy")
		requireExhausted(t, err, "a second model")
		require.NoError(t, call(model, "fill", 4))
	})
}

func TestLargeRequestsTakeTurnsWithTheMemory(t *testing.T) {
	withEachAllocator(t, func(t *testing.T, model *inference.Model) {
		var callers sync.WaitGroup
		for way := range strings.FieldsSeq(strings.Repeat("stages accumulate ", 4)) {
			callers.Go(func() { assert.NoError(t, call(model, way, legal)) })
		}
		callers.Wait()
	})
}

func TestACallThatChangesStateIsNotRepeatedForMemory(t *testing.T) {
	harness.Fresh(t, func() {
		const calls = 4
		model := load(t)
		var callers sync.WaitGroup
		for range calls {
			// Each fails at its second half, after it has counted itself.
			callers.Go(func() { assert.ErrorContains(t, call(model, "counted", limit), "too little memory") })
		}
		callers.Wait()
		unused, err := inference.NewTensor([]int32{0})
		require.NoError(t, err)
		outputs, err := model.Call(t.Context(), "count", map[string]inference.Tensor{"mib": unused})
		require.NoError(t, err)
		count, err := inference.Values[int32](outputs["y"])
		require.NoError(t, err)
		require.Equal(t, []int32{calls}, count)
	})
}

func TestAnInputMustFitInMemory(t *testing.T) {
	harness.Fresh(t, func() {
		model, err := open("../calls/testdata/model")
		require.NoError(t, err)
		defer model.Close()
		// Neither takes memory in Go: the numbers are never written, and the strings share their bytes.
		numbers, err := inference.NewTensor(make([]float32, limit<<19), limit<<19)
		require.NoError(t, err)
		_, err = model.Call(t.Context(), "floats", map[string]inference.Tensor{"x": numbers})
		requireExhausted(t, err, "numbers")
		texts, err := inference.NewTensor(slices.Repeat([]string{strings.Repeat("a", 1<<20)}, huge), huge)
		require.NoError(t, err)
		_, err = model.Call(t.Context(), "split", map[string]inference.Tensor{"text": texts})
		requireExhausted(t, err, "strings")
	})
}

func TestANativeKernelsScratchSpaceMustFitInMemory(t *testing.T) {
	harness.Fresh(t, func() {
		model, err := open("../calls/testdata/model", loader.WithMode(loader.Native), loader.WithLibraryPath(filepath.Dir(harness.Library(t))))
		require.NoError(t, err)
		defer model.Close()
		// A pixel takes a byte of input, four of output, and four of scratch space.
		const rows, width = 34 << 10, 1 << 10
		image, err := inference.NewTensor(make([]uint8, rows*width), 1, rows, width, 1)
		require.NoError(t, err)
		_, err = model.Call(t.Context(), "distance", map[string]inference.Tensor{"x": image})
		requireExhausted(t, err, "distance")
		require.ErrorContains(t, err, "uint8 tensor")
	})
}
