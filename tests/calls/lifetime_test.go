package calls

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	config "github.com/wamuir/graft/tensorflow/core/protobuf/for_core_protos_go_proto"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var endless = tensors{"limit": scalar[int64](math.MaxInt64)}

// stepsRunning counts the goroutines that are inside TensorFlow for a call.
func stepsRunning() int {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder takes any write
	return strings.Count(stacks.String(), "capi.FedStep.Run(")
}

func awaitSteps(t *testing.T, count int) {
	t.Helper()
	require.Eventually(t, func() bool { return stepsRunning() == count }, 20*time.Second, 5*time.Millisecond)
}

func callFor(t *testing.T, limit time.Duration, model *inference.Model, signature string, inputs tensors) error {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	_, err := model.Call(ctx, signature, inputs)
	return err
}

func TestADeadlineEndsTheCallAndItsWork(t *testing.T) {
	require.ErrorIs(t, callFor(t, 50*time.Millisecond, shared(), "count", endless), context.DeadlineExceeded)
	awaitSteps(t, 0)
	require.ErrorIs(t, callFor(t, -time.Second, shared(), "count", endless), context.DeadlineExceeded)
	require.NoError(t, callFor(t, math.MaxInt64, shared(), "count", tensors{"limit": scalar[int64](3)}))
}

// image has one pixel of background, in a corner.
func image(side int) tensors {
	pixels := slices.Repeat([]uint8{1}, side*side)
	pixels[0] = 0
	return tensors{"x": must(inference.NewTensor(pixels, 1, int64(side), int64(side), 1))}
}

func requireDistances(t *testing.T, model *inference.Model) {
	t.Helper()
	require.InDeltaSlice(t, []float32{0, 1, 1, math.Sqrt2}, must(inference.Values[float32](call(t, model, "distance", image(2))["y"])), 1e-6)
}

func TestADeadlineStopsTheLoopOfAFallback(t *testing.T) {
	requireDistances(t, shared())
	// To its end, this one takes minutes.
	require.ErrorIs(t, callFor(t, 200*time.Millisecond, shared(), "distance", image(3000)), context.DeadlineExceeded)
	awaitSteps(t, 0)

	require.Equal(t, []string{"Addons>EuclideanDistanceTransform"}, shared().Info().Report.Rewrites[0].Ops)
	require.Contains(t, shared().Info().Report.Rewrites[0].Reason, "deadline")
	prepared, err := savedmodel.Prepare(t.Context(), modelDir, onFallback.Loader...)
	require.NoError(t, err)
	require.Equal(t, prepared.SourceDir, prepared.Dir, "a binding gets the model as it is")
}

func TestOnlyAFallbackWithALoopIsSpliced(t *testing.T) {
	harness.Fresh(t, func() {
		for dir, mode := range map[string]loader.Mode{harness.Load(t, "mish").Model: loader.Fallback, modelDir: loader.Native} {
			opts := []loader.Option{loader.WithMode(mode), loader.WithLibraryPath(filepath.Dir(harness.Library(t)))}
			info := harness.Serve(t, dir, &inference.Options{Loader: opts}).Info()
			for _, rewrite := range info.Report.Rewrites {
				require.Empty(t, rewrite.Ops, mode)
			}
			require.Equal(t, dir == modelDir, info.SourceDir != info.Dir, "only a loop of the model's own needs a copy")
		}
	})
}

func TestAModelIsServedWhereNoCopyCanBeWritten(t *testing.T) {
	harness.Fresh(t, func() {
		dir := edited(t, func(*tfpb.MetaGraphDef) {}) // of which there is no copy yet
		// Every folder is then as good as full.
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1000, Max: 1000}))
		model := harness.Serve(t, dir, onFallback)
		require.Equal(t, dir, model.Info().Dir)
		require.Empty(t, model.Info().Report.Rewrites)
		requireDistances(t, model)
	})
}

func TestCloseWaitsForCallsAndStopsCancelledOnes(t *testing.T) {
	model := harness.Serve(t, modelDir, onFallback)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	called, closed := make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := model.Call(ctx, "count", endless)
		called <- err
	}()
	awaitSteps(t, 1)
	go func() { closed <- model.Close() }()
	require.Eventually(t, func() bool {
		_, err := model.Call(t.Context(), "absent", nil)
		return errors.Is(err, inference.ErrClosed)
	}, 20*time.Second, time.Millisecond)
	require.Never(t, func() bool { return len(called)+len(closed) > 0 }, 100*time.Millisecond, 10*time.Millisecond)

	cancel()
	require.ErrorIs(t, <-called, context.Canceled)
	require.NoError(t, <-closed)
	require.Zero(t, stepsRunning())
}

func TestSessionOptions(t *testing.T) {
	threads := func() int { return len(must(os.ReadDir("/proc/self/task"))) }
	harness.Fresh(t, func() {
		before := threads()
		opts := &inference.Options{Threads: 40, InterOpThreads: 100, Loader: onFallback.Loader}
		opts.Config = harness.Marshal(t, &config.ConfigProto{OperationTimeoutInMs: 500})
		model := harness.Serve(t, modelDir, opts)
		require.GreaterOrEqual(t, threads(), before+140)
		_, err := model.Call(t.Context(), "count", endless)
		require.Equal(t, "DEADLINE_EXCEEDED", codeOf(t, err))
	})
}

func TestLoadFailures(t *testing.T) {
	unknownOp := harness.Load(t, "mish").WithOps(t, "Addons>Mish", "Nobody>Mish")
	for cause, opts := range map[string]*inference.Options{
		"thread counts":          {Threads: -1},
		"up to 4096":             {InterOpThreads: 1 << 32},
		"tensorflow.ConfigProto": {Config: []byte("allow_soft_placement: true")},
		"cannot run here":        nil,
	} {
		_, err := inference.Load(t.Context(), unknownOp, opts)
		require.ErrorContains(t, err, cause)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := inference.Load(ctx, modelDir, &inference.Options{SkipPrepare: true})
	require.ErrorIs(t, err, context.Canceled)
}
