package register

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	pb "github.com/wamuir/graft/tensorflow/core/protobuf/for_core_protos_go_proto"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/sys/threads"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// threadsStartedBy counts the threads that the process gains. The tests ask for pools
// so large that Go's own few threads cannot make up for one that was not honoured.
func threadsStartedBy(t *testing.T, work func()) int {
	count := func() int {
		tasks, err := os.ReadDir("/proc/self/task")
		require.NoError(t, err)
		return len(tasks)
	}
	before := count()
	work()
	return count() - before
}

// pool is a number of threads far above any that TensorFlow would choose.
var pool = int32(2*runtime.NumCPU() + 50)

func sessionOptions(t *testing.T, config *pb.ConfigProto) *tf.SessionOptions {
	return &tf.SessionOptions{Config: harness.Marshal(t, config)}
}

func TestTheFallbackLeavesTheServicesThreadsAlone(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, loader.WithMode(loader.Fallback))
		options := sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: pool, IntraOpParallelismThreads: pool})
		require.GreaterOrEqual(t, threadsStartedBy(t, func() { binding.Serve(t, "transformer", 2, options) }), 2*int(pool))
	})
}

func TestTheFallbackDoesNotSizeAPoolThatTheServiceMakesLater(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, loader.WithMode(loader.Fallback))
		binding.Serve(t, "mish", 8, sessionOptions(t, &pb.ConfigProto{UsePerSessionThreads: true, InterOpParallelismThreads: 2}))
		options := sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: pool})
		// The first session's own two threads may still be on their way out.
		require.GreaterOrEqual(t, threadsStartedBy(t, func() { binding.Serve(t, "mish", 2, options) }), int(pool)-2)
	})
}

func TestTheFallbackNeedsNoSpareThread(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, loader.WithMode(loader.Fallback))
		options := sessionOptions(t, &pb.ConfigProto{InterOpParallelismThreads: 1, IntraOpParallelismThreads: 1})
		binding.Serve(t, "transformer", 64, options)
		binding.Serve(t, "beam_search", 64, options)
	})
}

// requireKernelThreads checks how many threads our library has started. Each names itself, once it first gets a core.
func requireKernelThreads(t *testing.T, want int, why ...any) {
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		names, err := filepath.Glob("/proc/self/task/*/comm")
		require.NoError(t, err)
		count := 0
		for _, file := range names {
			name, _ := os.ReadFile(file) // a thread may have ended
			if strings.HasPrefix(string(name), "opbridge") {
				count++
			}
		}
		require.Equal(t, want, count, why...)
	}, time.Minute, 10*time.Millisecond)
}

func TestWithThreadsSetsTheKernelsThreads(t *testing.T) {
	harness.Fresh(t, func() {
		source, large := harness.WriteModel(t, harness.UnaryModel("Addons>Mish", "activations", "")), make([]float32, 1<<21)
		for _, count := range []int{1, 5} {
			binding.AnswerOf(t, harness.MustPrepare(t, source, loader.WithThreads(count)).Dir, large)
			requireKernelThreads(t, count-1, "the caller is one of them")
		}
	})
}

func TestWithThreadsHoldsForKernelsThatLoadLater(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, loader.WithMode(loader.Fallback), loader.WithThreads(7))
		source := harness.WriteModel(t, harness.UnaryModel("Addons>Mish", "activations", ""))
		binding.AnswerOf(t, harness.MustPrepare(t, source).Dir, make([]float32, 1<<21))
		requireKernelThreads(t, 6, "the caller is the seventh")
	})
}

func TestEachWayToGiveLoadAThreadCountReachesTheKernels(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustRegister(t, harness.WithOurs(t))
		source := harness.WriteModel(t, harness.UnaryModel("Addons>Mish", "activations", ""))
		large, err := inference.NewTensor(make([]float32, 1<<21), 1<<21)
		require.NoError(t, err)
		// The kernels' threads never end, so the counts rise.
		for i, options := range []*inference.Options{
			{Threads: 3},
			{Threads: 4, SkipPrepare: true},
			{Config: harness.Marshal(t, &pb.ConfigProto{IntraOpParallelismThreads: 5})},
		} {
			model, err := inference.Load(t.Context(), source, options)
			require.NoError(t, err)
			_, err = model.Call(t.Context(), "", map[string]inference.Tensor{"x": large})
			require.NoError(t, err)
			require.NoError(t, model.Close())
			requireKernelThreads(t, 2+i, "%+v", options)
			require.Equal(t, 3+i, threads.Limit(), "which the text kernels follow")
		}
	})
}
