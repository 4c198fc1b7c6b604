//go:build slow

// This measures the C heap, which the race detector disturbs.

package stopping

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/heap"
)

// attempt is a call that must fail.
type attempt struct {
	model     *inference.Model
	signature string
	inputs    map[string]inference.Tensor
}

func withN(model *inference.Model, signature string) attempt {
	return attempt{model, signature, map[string]inference.Tensor{"n": must(inference.NewTensor([]int32{endless}))}}
}

// ending makes the context of one call.
type ending func(context.Context) (context.Context, context.CancelFunc)

const patience = 300 * time.Microsecond

func inAnHour(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Hour)
}

func expiring(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, patience)
}

func cancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(patience, cancel)
	return ctx, cancel
}

// growth returns how much the C heap grows for each of some calls that reach TensorFlow.
func (a attempt) growth(t *testing.T, count int64, end ending) int {
	reached := func() int64 { return a.model.Stats().Failed + a.model.Stats().AbandonedRuns }
	before, goal, limit := heap.InUse(), reached()+count, time.Now().Add(30*time.Second)
	for reached() < goal {
		ctx, cancel := end(t.Context())
		_, _ = a.model.Call(ctx, a.signature, a.inputs) // the counters tell how it ended
		cancel()
		for busy := true; busy; time.Sleep(10 * time.Microsecond) {
			require.True(t, time.Now().Before(limit), "the calls neither fail nor stop: %+v", a.model.Stats())
			busy = a.model.Stats().Running > 0
		}
	}
	return (heap.InUse() - before) / int(count)
}

// Left to itself, TensorFlow keeps 700 bytes or more for each such call.
// A round may also fill a cache, so it is the best of several that counts.
func TestFailedAndStoppedCallsKeepNoMemory(t *testing.T) {
	const calls, rounds, allowed = 150, 6, 150
	tokenizer := attempt{harness.ServeUnjoined(t, harness.Load(t, "bert_tokenizer").Model), "serving_default", map[string]inference.Tensor{
		"texts": must(inference.NewTensor([]string{strings.Repeat("unbelievably ", 200)}, 1)),
	}}
	const side = 64
	fallback := attempt{
		harness.Serve(t, "../calls/testdata/model", &inference.Options{Loader: []loader.Option{loader.WithMode(loader.Fallback)}}), "distance",
		map[string]inference.Tensor{"x": must(inference.NewTensor(append(slices.Repeat([]uint8{1}, side*side-1), 0), 1, side, side, 1))},
	}
	unprepared := harness.Serve(t, tf1Dir, &inference.Options{SkipPrepare: true})
	for name, test := range map[string]struct {
		attempt
		ending
	}{
		"a bad input":                       {withN(functions(), "index"), inAnHour},
		"a bad input, not inlined":          {withN(functions(), "index_not_inlined"), inAnHour},
		"a bad input, under a timeout":      {withN(functions(), "index_in_dataset"), inAnHour},
		"a cancelled loop":                  {withN(functions(), "while"), cancelled},
		"a cancelled loop, not inlined":     {withN(functions(), "not_inlined"), cancelled},
		"a cancelled loop of a fallback":    {fallback, cancelled},
		"a cancelled tokenizer":             {tokenizer, cancelled},
		"an expired loop that has no flag":  {withN(unprepared, "while"), expiring},
		"an expired wait on an empty queue": {withN(functions(), "take"), expiring},
	} {
		t.Run(name, func(t *testing.T) {
			var grown []int
			for len(grown) == 0 || slices.Min(grown) > allowed {
				require.Less(t, len(grown), rounds, "bytes for each call, by round: %v", grown)
				grown = append(grown, test.growth(t, calls, test.ending))
			}
		})
	}
}
