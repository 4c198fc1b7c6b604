package inference

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// Options are for loading a model. Nil and the zero value mean the defaults.
type Options struct {
	// MaxRunning is how many calls, or batches, the model works on at once. With 0 it is GOMAXPROCS, and at least 2; twice
	// that for calls under a millisecond; half for batches; and 256 on a GPU, or for a signature that waits on a queue or has a BatchFunction.
	MaxRunning int
	// MaxWaiting is how many more calls may wait their turn; the rest get ErrOverloaded. With 0, that is
	// 4,096 calls that have a deadline, and any number that have none.
	MaxWaiting int
	// Batching, if set, joins concurrent calls.
	Batching *Batching
	// MemoryLimit is the most bytes that the process may hold, not counting mapped files such as its code. A call or a
	// load that would pass it fails with RESOURCE_EXHAUSTED. It holds for the whole process, until a load gives another.
	// The limits of the container and the machine always apply.
	MemoryLimit int64

	// Threads is how many threads one op may use, in TensorFlow and in opbridge's kernels; 0 is one
	// for each core. It holds for the whole process, and TensorFlow takes only its first session's.
	Threads int
	// InterOpThreads is how many threads of its own the model has, to run ops side by side. With 0 it is
	// GOMAXPROCS, and at least 2, unless Config or TF_NUM_INTEROP_THREADS says otherwise.
	InterOpThreads int
	// Config is a serialized tensorflow.ConfigProto, for any other setting of the session.
	Config []byte

	// Loader holds the options for savedmodel.Prepare.
	Loader []loader.Option
	// SkipPrepare loads the model as it is, with only the ops that the process has already.
	SkipPrepare bool
	// SkipWarmUp leaves to each signature's first call the work that loading would do. Loading replays the model's
	// assets.extra/tf_serving_warmup_requests. With no such file, it has TensorFlow plan the signatures, and runs
	// on made-up inputs those that change no state. If its context ends meanwhile, it returns the model as it is.
	SkipWarmUp bool
}

const (
	// manyRunning is the limit for calls that mostly wait, as for a GPU or a queue. Each running call blocks a thread.
	manyRunning    = 256
	defaultWaiting = 4096
)

// cores follows a container's CPU limit. It is at least 2, so that one long call does not hold up all others.
func cores() int { return max(runtime.GOMAXPROCS(0), 2) }

func (o *Options) check() error {
	switch {
	case min(o.Threads, o.InterOpThreads) < 0 || max(o.Threads, o.InterOpThreads) > capi.MaxThreads:
		return fmt.Errorf("the thread counts are %d and %d: give 0 for automatic, or up to %d", o.Threads, o.InterOpThreads, capi.MaxThreads)
	case o.MaxRunning < 0 || o.MaxRunning > capi.MaxThreads:
		return fmt.Errorf("the option MaxRunning is %d: give 0 for automatic, or up to %d, since each call holds a thread", o.MaxRunning, capi.MaxThreads)
	case o.MaxWaiting < 0:
		return fmt.Errorf("the option MaxWaiting is %d: give 0 for the default, or more", o.MaxWaiting)
	case o.MemoryLimit < 0:
		return fmt.Errorf("the option MemoryLimit is %d: give 0 for the container's or the machine's, or a number of bytes", o.MemoryLimit)
	case o.Batching != nil && o.Batching.MaxRows < 0:
		return fmt.Errorf("the option Batching.MaxRows is %d: give 0 for the default, or more", o.Batching.MaxRows)
	}
	return nil
}

// config returns the session's settings, and how many threads it has added to ownThreads.
func (o *Options) config() (config *tfpb.ConfigProto, taken int64, err error) {
	config = &tfpb.ConfigProto{}
	if err := proto.Unmarshal(o.Config, config); err != nil {
		return nil, 0, fmt.Errorf("the option Config is not a tensorflow.ConfigProto in the binary format: %w", err)
	}
	proto.Merge(config, &tfpb.ConfigProto{
		IntraOpParallelismThreads: int32(o.Threads), InterOpParallelismThreads: int32(o.InterOpThreads), UsePerSessionThreads: o.InterOpThreads > 0,
	})
	if config.GetInterOpParallelismThreads() != 0 || config.GetUsePerSessionThreads() || len(config.GetSessionInterOpThreadPool()) > 0 {
		return config, 0, nil
	}
	threads := cores()
	if ownThreads.Add(int64(threads)) > mostOwnThreads {
		ownThreads.Add(-int64(threads))
		return config, 0, nil
	}
	config.UsePerSessionThreads = true
	if os.Getenv("TF_NUM_INTEROP_THREADS") == "" {
		config.InterOpParallelismThreads = int32(threads)
	}
	return config, int64(threads), nil
}

// ownThreads counts the threads in the pools that models get by default. A step keeps a thread for as long as it has an op
// to run, so in a shared pool a quick model would wait for whole calls of a slow one. Past mostOwnThreads, further models
// do share TensorFlow's pool.
var ownThreads atomic.Int64

const mostOwnThreads = 1024

// limits returns the limits for a signature's queue.
func (o *Options) limits(e *entry, accelerated bool) queue.Limits {
	limits := queue.Limits{Rows: o.Batching.maxRows(), Waiting: cmp.Or(o.MaxWaiting, defaultWaiting), Strict: o.MaxWaiting > 0}
	switch {
	case o.MaxRunning > 0:
		limits.Running = o.MaxRunning
	case e.batcher != nil: // Calls are joined only while they wait, and a batch can use several cores.
		limits.Running = max(cores()/2, 2)
	case accelerated || e.effects.Waits || e.effects.Gathers:
		limits.Running = manyRunning
	default:
		limits.Running, limits.Brief = cores(), cores()
	}
	return limits
}
