// Package stopping tests that abandoned work stops, and that failed calls leave nothing behind. testdata/generate.py writes the models.
package stopping

import (
	"context"
	"math"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	config "github.com/wamuir/graft/tensorflow/core/protobuf/for_core_protos_go_proto"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const functionsDir, tf1Dir = "testdata/functions", "testdata/tf1"

// endless turns take over half an hour.
const endless = math.MaxInt32

var functions = sync.OnceValue(func() *inference.Model { return must(inference.Load(context.Background(), functionsDir, nil)) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call(ctx context.Context, model *inference.Model, signature string, n int32) (y int32, err error) {
	outputs, err := model.Call(ctx, signature, map[string]inference.Tensor{"n": must(inference.NewTensor([]int32{n}))})
	if err != nil {
		return 0, err
	}
	return must(inference.Values[int32](outputs["y"]))[0], nil
}

func requireAnswer(t *testing.T, model *inference.Model, signature string, n, want int32) {
	t.Helper()
	y, err := call(t.Context(), model, signature, n)
	require.NoError(t, err, signature)
	require.Equal(t, want, y, signature)
}

// awaitSteps waits until so many goroutines are inside TensorFlow for a call.
func awaitSteps(t *testing.T, count int, signature string) {
	t.Helper()
	require.Eventually(t, func() bool {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder takes any write
		return strings.Count(stacks.String(), "capi.FedStep.Run(") == count
	}, 20*time.Second, time.Millisecond, "%s should have %d steps running", signature, count)
}

// headStart lets a loop get going, so that it has to notice a change in the flag.
const headStart = 20 * time.Millisecond

// start begins a call, and returns a function that cancels it.
func start(t *testing.T, model *inference.Model, signature string, n int32) (cancel func()) {
	ctx, end := context.WithCancel(t.Context())
	called := make(chan error, 1)
	go func() {
		_, err := call(ctx, model, signature, n)
		called <- err
	}()
	return func() {
		time.Sleep(headStart)
		end()
		require.ErrorIs(t, <-called, context.Canceled, signature)
	}
}

func requireCancellingStops(t *testing.T, model *inference.Model, signature string) {
	t.Helper()
	cancel := start(t, model, signature, endless)
	awaitSteps(t, 1, signature)
	cancel()
	awaitSteps(t, 0, signature)
}

func requireDeadlineStops(t *testing.T, model *inference.Model, signature string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*headStart)
	defer cancel()
	_, err := call(ctx, model, signature, endless)
	require.ErrorIs(t, err, context.DeadlineExceeded, signature)
	awaitSteps(t, 0, signature)
}

func requireLoopsStop(t *testing.T, model *inference.Model, signatures ...string) {
	t.Helper()
	for _, signature := range signatures {
		requireAnswer(t, model, signature, 3, 3)
		requireCancellingStops(t, model, signature)
		requireDeadlineStops(t, model, signature)
		requireAnswer(t, model, signature, 40, 40)
	}
}

func TestEveryKindOfLoopStopsWithItsContext(t *testing.T) {
	requireLoopsStop(t, functions(), "while", "nested", "branch", "case", "shared", "not_inlined", "not_lowered", "for", "reduce", "tf1_in_function", "lstm")
	requireLoopsStop(t, harness.Serve(t, tf1Dir, nil), "while", "nested", "branch", "branch_in_loop", "call_in_loop")
	requireCancellingStops(t, functions(), "forever")
}

func TestALoopInABranchThatIsNotTakenStaysOut(t *testing.T) {
	requireAnswer(t, functions(), "branch", -1, -1)
	tf1 := harness.Serve(t, tf1Dir, nil)
	requireAnswer(t, tf1, "branch", -1, -1)
	requireAnswer(t, tf1, "branch_in_loop", -1, -1)
}

func TestNothingRunsAfterAStoppedLoop(t *testing.T) {
	requireAnswer(t, functions(), "write_after", 7, 7)
	requireCancellingStops(t, functions(), "write_after")
	requireAnswer(t, functions(), "read", 0, 7)
}

func TestCancellingStopsNoOtherCall(t *testing.T) {
	model := harness.Serve(t, tf1Dir, &inference.Options{MaxRunning: 2, InterOpThreads: 4})
	first, second := start(t, model, "while", endless), start(t, model, "while", endless)
	awaitSteps(t, 2, "while")
	first()
	awaitSteps(t, 1, "while")
	requireAnswer(t, model, "while", 3, 3)
	second()
	awaitSteps(t, 0, "while")
}

func TestADeadlineStopsWhatTheFlagCannotReach(t *testing.T) {
	for _, signature := range []string{"gathered", "in_dataset"} {
		requireAnswer(t, functions(), signature, 3, 3)
		requireDeadlineStops(t, functions(), signature)
	}
	requireDeadlineStops(t, functions(), "take")
	requireAnswer(t, functions(), "put", 5, 5)
	requireAnswer(t, functions(), "take", 0, 5)

	requireDeadlineStops(t, harness.Serve(t, tf1Dir, &inference.Options{SkipPrepare: true}), "while")
}

func TestWaitsExpireBehindOneThatGoesOn(t *testing.T) {
	taken := make(chan int32)
	go func() { taken <- must(call(t.Context(), functions(), "take", 0)) }()
	awaitSteps(t, 1, "take")
	// Enough of them for some to get a thread that another has had.
	for range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		_, err := call(ctx, functions(), "take", 0)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		awaitSteps(t, 1, "take")
	}
	requireAnswer(t, functions(), "put", 5, 5)
	require.EqualValues(t, 5, <-taken)
}

func TestADeadlineStopsALoopWhereNoCopyCanBeWritten(t *testing.T) {
	harness.Fresh(t, func() {
		// Every folder is then as good as full.
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: 1000}))
		model := harness.Serve(t, tf1Dir, nil)
		require.Equal(t, model.Info().SourceDir, model.Info().Dir)
		require.Empty(t, model.Info().Report.Warnings)
		requireDeadlineStops(t, model, "nested")
	})
}

func TestTheSessionsOwnTimeoutHoldsUnderALaterDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, skip := range []bool{false, true} {
		model := harness.Serve(t, tf1Dir, &inference.Options{SkipPrepare: skip, Config: harness.Marshal(t, &config.ConfigProto{OperationTimeoutInMs: 200})})
		_, err := call(ctx, model, "while", endless)
		var failure *inference.Error
		require.ErrorAs(t, err, &failure)
		require.Equal(t, "DEADLINE_EXCEEDED", failure.Code)
	}
}

func TestTheFlagIsNoInputAndItsCopyIsKept(t *testing.T) {
	first, second := harness.Serve(t, tf1Dir, nil), harness.Serve(t, tf1Dir, nil)
	require.NotEqual(t, first.Info().SourceDir, first.Info().Dir)
	require.Equal(t, first.Info().Dir, second.Info().Dir)
	for _, signature := range second.Info().Signatures {
		require.Len(t, signature.Inputs, 1)
	}
	requireCancellingStops(t, second, "while")
	// The copy also runs where nothing feeds the flag.
	requireAnswer(t, harness.Serve(t, first.Info().Dir, &inference.Options{SkipPrepare: true}), "nested", 3, 3)
}
