package traffic

import (
	"context"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func batched(t *testing.T, batching inference.Batching) *inference.Model {
	return load(t, inference.Options{MaxRunning: 1, Batching: &batching})
}

// requireAsAlone has some calls wait together, holds each to the outcome that it has alone,
// and returns how many batches they made of each size.
func requireAsAlone(t *testing.T, model *inference.Model, signature string, calls ...tensors) map[int]int64 {
	t.Helper()
	var want []outcome
	for _, inputs := range calls {
		want = append(want, call(t.Context(), model, signature, inputs))
	}
	release, started := occupy(t, model, 1), []<-chan outcome(nil)
	before := model.Stats().Batches
	for i, inputs := range calls {
		started = append(started, start(t.Context(), model, signature, inputs))
		await(t, model, 1, i+1)
	}
	release()
	for i, done := range started {
		require.Equal(t, want[i], <-done, "call %d", i)
	}
	await(t, model, 0, 0)
	made := model.Stats().Batches
	for size, count := range before {
		made[size] -= count
	}
	maps.DeleteFunc(made, func(_ int, count int64) bool { return count == 0 })
	return made
}

func ids(values ...int32) tensors   { return tensors{"ids": vector(values...)} }
func text(values ...string) tensors { return tensors{"text": vector(values...)} }
func row(values ...float32) tensors {
	return tensors{"x": must(inference.NewTensor(values, 1, int64(len(values))))}
}

func scaled(x, factor float32) tensors {
	return tensors{"x": vector(x), "factor": must(inference.NewTensor([]float32{factor}))}
}

func TestWhichCallsAreJoined(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"lookup", "scale", "words", "sums"}, MaxRows: 5})
	long := strings.Repeat("word ", 100)
	for name, test := range map[string]struct {
		signature string
		calls     []tensors
		want      map[int]int64
	}{
		"up to the most rows":      {"lookup", []tensors{ids(1), ids(2, 3), ids(4, 5, 6), ids(7, 8)}, map[int]int64{5: 1, 3: 1}},
		"not the empty or large":   {"lookup", []tensors{ids(), ids(1), ids(1, 2, 3, 4, 5, 6), ids(2)}, map[int]int64{2: 1}},
		"only with equal scalars":  {"scale", []tensors{scaled(1, 2), scaled(3, 4), scaled(5, 2)}, map[int]int64{2: 1, 1: 1}},
		"texts by their length":    {"words", []tensors{text("a b"), text(long), text("", "c d e"), text(long + "x")}, map[int]int64{3: 1, 2: 1}},
		"with no padding, unasked": {"sums", []tensors{row(1), row(2, 3), row(4)}, map[int]int64{2: 1, 1: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.want, requireAsAlone(t, model, test.signature, test.calls...))
		})
	}
	require.Empty(t, model.Stats().Unbatched)
}

func TestABadInputFailsNoOtherCall(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"lookup"}})
	requireCode(t, "INVALID_ARGUMENT", call(t.Context(), model, "lookup", ids(99)).err)
	made := requireAsAlone(t, model, "lookup", ids(1), ids(2), ids(99), ids(3), ids(4), ids(5), ids(6), ids(7))
	require.Equal(t, map[int]int64{8: 1, 4: 2, 2: 2, 1: 2}, made)
}

func TestPadding(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"sums", "means"}, Pad: true})
	calls := []tensors{row(1), row(2, 3, 4), row(5, 6), row(make([]float32, 500)...)}
	require.Equal(t, map[int]int64{3: 1, 1: 1}, requireAsAlone(t, model, "sums", calls...))
	require.Empty(t, model.Stats().Unbatched)

	for range 5 { // more than are all checked
		requireAsAlone(t, model, "means", row(1), row(2))
	}
	requireAsAlone(t, model, "means", calls...)
	require.Contains(t, model.Stats().Unbatched["means"], "different in a batch")
}

func TestIdsThatTheModelPadsAreEachCallsOwn(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"encode"}})
	for range 6 { // more than are all checked
		require.Equal(t, map[int]int64{4: 1}, requireAsAlone(t, model, "encode", text("a"), text("bcd", "ef"), text("gh")))
	}
}

func TestSignaturesThatCannotBeBatched(t *testing.T) {
	causes := map[string]string{
		"total": `output "y" has no first dimension`, "add_up": "AssignAddVariableOp may change", "gathered": "batches its calls itself",
		"noisy": "draws random numbers", "put": "may change", "take": "may change", "centre": "different in a batch", "reverse": "different in a batch",
		"padded": "different in a batch", "work": "different in a batch", "repeat": `the output "y" has the shape`,
	}
	// A process logs each warning once for each folder.
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(modelDir)))
	var log strings.Builder
	model := harness.Serve(t, dir, &inference.Options{MaxRunning: 1, Batching: &inference.Batching{}, Loader: logTo(&log)})
	require.ElementsMatch(t, slices.Collect(maps.Keys(causes)), slices.Collect(maps.Keys(model.Stats().Unbatched)))
	for signature, cause := range causes {
		require.Contains(t, model.Stats().Unbatched[signature], cause)
	}
	require.Contains(t, log.String(), "not_batched")
	require.Equal(t, inference.Stats{Unbatched: model.Stats().Unbatched}, model.Stats(), "trying them was counted")
	require.Equal(t, "[1] [1]", call(t.Context(), model, "add_up", floats(0)).outputs["y"], "trying them changed the state")
	require.Empty(t, requireAsAlone(t, model, "centre", floats(1), floats(2)))

	_, err := inference.Load(t.Context(), modelDir, &inference.Options{Batching: &inference.Batching{Signatures: []string{"lookup", "centre"}}})
	require.ErrorContains(t, err, `cannot be batched: a call's output "y" is different in a batch`)
}

func TestASignatureIsFoundOutByRealCallsToo(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"sly"}})
	requireAsAlone(t, model, "sly", floats(1), floats(1e6))
	require.Contains(t, model.Stats().Unbatched, "sly")
	require.Empty(t, requireAsAlone(t, model, "sly", floats(1), floats(2)))
}

func TestARandomSignatureIsBatched(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"noisy"}})
	release := occupy(t, model, 1)
	first, second := start(t.Context(), model, "noisy", floats(10)), start(t.Context(), model, "noisy", floats(20))
	await(t, model, 1, 2)
	release()
	require.Regexp(t, `^\[1\] \[1[01]`, (<-first).outputs["y"])
	require.Regexp(t, `^\[1\] \[2[01]`, (<-second).outputs["y"])
	require.Equal(t, map[int]int64{2: 1}, model.Stats().Batches)
}

func TestABatchLastsAsLongAsAnyOfItsCalls(t *testing.T) {
	model := batched(t, inference.Batching{Signatures: []string{"spin"}})
	release := occupy(t, model, 1)
	var cancels []context.CancelFunc
	var started []<-chan outcome
	limits := []int64{math.MaxInt64}
	for i := range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cancels, started = append(cancels, cancel), append(started, start(ctx, model, "spin", tensors{"limits": vector(limits...)}))
		await(t, model, 1, i+1)
	}
	release()
	require.Eventually(t, func() bool { return model.Stats().Batches[2] == 1 }, patience, poll)

	cancels[0]()
	require.ErrorIs(t, (<-started[0]).err, context.Canceled)
	require.Never(t, func() bool { return len(started[1]) > 0 || model.Stats().Running == 0 }, 50*poll, poll)
	cancels[1]()
	require.ErrorIs(t, (<-started[1]).err, context.Canceled)
	await(t, model, 0, 0)
	limits[0] = 0 // The race detector sees it if the batch still reads the inputs.
}
