package traffic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var cores = max(runtime.GOMAXPROCS(0), 2)

func TestAModelRunsAsManyCallsAsThereAreCores(t *testing.T) {
	const more = 5000 // than the bound on calls with a deadline
	model := load(t, inference.Options{})
	release := occupy(t, model, cores)
	var waiting []<-chan outcome
	for i := range more {
		waiting = append(waiting, start(t.Context(), model, "lookup", tensors{"ids": vector(int32(i % 10))}))
	}
	await(t, model, cores, more)
	release()
	for i, done := range waiting {
		require.Equal(t, outcome{outputs: map[string]string{"y": fmt.Sprintf("[1] [%d]", i%10*10)}}, <-done)
	}
}

func TestAFullQueueRefuses(t *testing.T) {
	model := load(t, inference.Options{MaxRunning: 1, MaxWaiting: 1})
	release := occupy(t, model, 1)
	queued := start(t.Context(), model, "total", floats(1))
	await(t, model, 1, 1)

	err := call(t.Context(), model, "total", floats(1)).err
	require.ErrorIs(t, err, inference.ErrOverloaded)
	require.NotErrorIs(t, err, context.DeadlineExceeded)
	requireCode(t, "UNAVAILABLE", err)
	requireCode(t, "INVALID_ARGUMENT", call(t.Context(), model, "total", nil).err)

	release()
	require.NoError(t, (<-queued).err)
	require.NoError(t, model.Close())
	stats := model.Stats()
	require.Positive(t, stats.AbandonedTime)
	stats.AbandonedTime = 0
	require.Equal(t, inference.Stats{Calls: 4, Refused: 1, Abandoned: 1, Failed: 1, AbandonedRuns: 1}, stats)
}

func TestACallThatCannotFinishIsRefused(t *testing.T) {
	model, large := harness.Serve(t, modelDir, &inference.Options{Loader: logTo(io.Discard)}), floats(make([]float32, 1500)...)
	least := time.Hour
	for range 3 {
		begin := time.Now()
		require.NoError(t, call(t.Context(), model, "work", large).err)
		least = min(least, time.Since(begin))
	}
	// On a busy machine, a deadline so short can pass before the call is made.
	err := context.DeadlineExceeded
	for try := 0; try < 100 && errors.Is(err, context.DeadlineExceeded); try++ {
		ctx, cancel := context.WithTimeout(t.Context(), least/10)
		err = call(ctx, model, "work", large).err
		cancel()
	}
	require.ErrorIs(t, err, inference.ErrOverloaded)
	require.Zero(t, model.Stats().AbandonedRuns)
}

func TestCallsThatNeedEachOtherAllRun(t *testing.T) {
	const calls = 40 // the batch that "gathered" waits for
	model := load(t, inference.Options{})
	var started []<-chan outcome
	for range calls {
		started = append(started, start(t.Context(), model, "take", nil))
	}
	await(t, model, calls, 0)
	for range calls {
		require.NoError(t, call(t.Context(), model, "put", floats(2)).err)
		started = append(started, start(t.Context(), model, "gathered", floats(1)))
	}
	for _, done := range started {
		require.Equal(t, outcome{outputs: map[string]string{"y": "[1] [2]"}}, <-done)
	}
}

// An endless loop never gives its thread back, so a model that shared those threads would never answer.
func TestABusyModelLeavesAnotherItsThreads(t *testing.T) {
	busy, other := load(t, inference.Options{}), load(t, inference.Options{})
	occupy(t, busy, cores)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 200 {
		require.NoError(t, call(ctx, other, "total", floats(1)).err)
	}
}

func TestACallCanAskForSomeOutputs(t *testing.T) {
	model := load(t, inference.Options{})
	past := tensors{"ids": vector[int32](7)}
	requireCode(t, "INVALID_ARGUMENT", call(t.Context(), model, "parts", past).err)
	require.Equal(t, outcome{outputs: map[string]string{"plus_2": "[1] [9]"}}, call(t.Context(), model, "parts", past, "plus_2", "plus_2"))
	require.ErrorContains(t, call(t.Context(), model, "parts", past, "plus_9").err, `the model has no output "plus_9"`)

	for choice := 1; choice < 1<<5; choice++ { // more than it keeps steps for
		var wanted []string
		want := map[string]string{}
		for i := 1; i <= 5; i++ {
			if name := fmt.Sprint("plus_", i); choice>>(i-1)&1 == 1 {
				wanted, want[name] = append(wanted, name), fmt.Sprintf("[1] [%d]", i)
			}
		}
		require.Equal(t, outcome{outputs: want}, call(t.Context(), model, "parts", tensors{"ids": vector[int32](0)}, wanted...))
	}
}

func TestBadLimits(t *testing.T) {
	for cause, opts := range map[string]*inference.Options{
		"MaxRunning is -1":       {MaxRunning: -1},
		"up to 4096":             {MaxRunning: 1 << 20},
		"MaxWaiting is -1":       {MaxWaiting: -1},
		"MaxRows is -1":          {Batching: &inference.Batching{MaxRows: -1}},
		`no signature "absent":`: {Batching: &inference.Batching{Signatures: []string{"absent"}}},
	} {
		_, err := inference.Load(t.Context(), modelDir, opts)
		require.ErrorContains(t, err, cause)
	}
}
