package soak

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/heap"
)

// TensorFlow would keep some 750 bytes for each, if it were told of their deadlines. The short soak has too few to show that.
func TestFailedAndExpiredCallsKeepNoMemory(t *testing.T) {
	harness.Fresh(t, func() {
		w := workload{mode: loader.Fallback, opCalls: map[string]int64{"transformer": 0, "control_flow": 0, "bert_tokenizer": 0}}
		for name, s := range newSubjects(t, w) {
			model, err := inference.Load(t.Context(), s.dir, s.options)
			require.NoError(t, err)
			for _, f := range s.failures {
				assert.Less(t, s.bytesKeptBy(t, f, model), 200, "%s, %q", name, f.cause)
			}
			require.NoError(t, model.Close())
		}
	}, func() string { return "GLIBC_TUNABLES=" + plainMalloc })
}

// bytesKeptBy returns how much the C heap grows with each failure. A leak shows in every round, and a cache that fills does not.
func (s *subject) bytesKeptBy(t *testing.T, f failure, model *inference.Model) int {
	const count = 100
	patience := time.Hour
	if f.cause == "" {
		patience = time.Millisecond
	}
	var used [3]int
	for round := range used {
		for range count {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			if err := f.call(ctx, model); !ranOutOfTime(err) {
				require.NoError(t, err)
			}
			cancel()
		}
		// This outlasts the steps that are stopping.
		require.NoError(t, s.fixture.Call(t.Context(), model))
		used[round] = heap.InUse()
	}
	return min(used[1]-used[0], used[2]-used[1]) / count
}
