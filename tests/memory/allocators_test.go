//go:build slow && !race

// These measure the process's memory, to which the race detector adds its own.

package memory

import (
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestTensorFlowsOwnAllocatorIsLeftInChargeOfMemory(t *testing.T) {
	harness.Fresh(t, func() {
		require.NoError(t, call(load(t), "fill", limit))
	}, func() string { return "TF_CPU_ALLOCATOR_USE_BFC=1" })
}

const initVariable = "OPBRIDGE_TEST_CALL_IN_INIT"

var early struct {
	model *inference.Model
	err   error
}

// This calls a model before main, when TensorFlow's threads cannot yet call Go.
func init() {
	if os.Getenv(initVariable) != "" {
		if early.model, early.err = open("testdata/model"); early.err == nil {
			early.err = call(early.model, "fill", legal/2)
		}
	}
}

func TestAModelThatRanBeforeMainIsGuardedInItsMemory(t *testing.T) {
	harness.Fresh(t, func() {
		require.NoError(t, early.err)
		require.Eventually(t, func() bool { return call(early.model, "fill", limit) != nil }, time.Minute, time.Millisecond)
		requireExhausted(t, call(early.model, "fill", huge), "fill")
	}, func() string { return initVariable + "=1" })
}

// oneDNN compiles kernels for each new shape, and each thread caches them. Left alone, this small model would take 2 GB.
func TestRequestsOfManyShapesDoNotFillMemory(t *testing.T) {
	harness.Fresh(t, func() {
		model, err := open(harness.Root(t, "tests/fixtures/transformer/model"))
		require.NoError(t, err)
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for rows := int64(1); rows <= 200 && !t.Failed(); rows++ {
					tokens, err := inference.NewTensor(make([]int32, rows*6), rows, 6)
					if err == nil {
						_, err = model.Call(t.Context(), "", map[string]inference.Tensor{"tokens": tokens})
					}
					assert.NoError(t, err)
				}
			})
		}
		callers.Wait()
		requireStayedWithinLimit(t)
	}, func() string { return "TF_ENABLE_ONEDNN_OPTS=1" }, func() string { return "GOMAXPROCS=8" })
}
