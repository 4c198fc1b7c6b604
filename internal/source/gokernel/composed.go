package gokernel

import (
	"sync"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The options of the inner sessions, which run compositions. Such a session must not wait for the service's
// threads, or make a process-wide choice before the service's own session can.
var (
	// A kernel occupies a thread of the service's inter-op pool. If its inner step
	// queued on that pool too, enough callers would deadlock it. So the step runs
	// on the calling thread.
	onCallingThread = &tfpb.RunOptions{InterOpThreadPool: -1}

	innerConfig = &tfpb.ConfigProto{
		// The first session to ask sets up each GPU, with its own memory options.
		DeviceCount: map[string]int32{"GPU": 0},
		// The first session without a pool of its own sizes the global one. This
		// pool, shared by all inner sessions, stays idle.
		SessionInterOpThreadPool: []*tfpb.ConfigProto_ThreadPool{{NumThreads: 1, GlobalName: "opbridge"}},
	}
)

// composed is the kernel of every node with one op and one set of attributes,
// or of a single node if the composition has state.
type composed struct {
	rt    *capi.TensorFlow
	key   string
	graph *compose.Graph
	users int // guarded by shared

	starting sync.Mutex
	session  *capi.Session
	step     *capi.Step
}

// shared holds the kernels in use. Each is removed when its last node is closed, so that loading and closing models leaks nothing.
var shared = struct {
	sync.Mutex
	kernels map[string]*composed
}{kernels: map[string]*composed{}}

func acquire(rt *capi.TensorFlow, op *catalog.Op, attrs catalog.Attrs) (capi.Kernel, error) {
	key := opdef.Key(op.Def, attrs)
	shared.Lock()
	defer shared.Unlock()
	kernel := shared.kernels[key]
	if kernel == nil {
		graph, err := expand(rt, op, attrs)
		if err != nil {
			return nil, invalid(err)
		}
		kernel = &composed{rt: rt, key: key, graph: graph}
		// A composition with state, such as a random stream, is not shared: each node has its own, as in a converted model.
		if !graph.Stateful() {
			shared.kernels[key] = kernel
		}
	}
	kernel.users++
	return kernel, nil
}

// expand builds a composition that an inner session can run: the ops in it that
// are never registered are replaced too.
func expand(rt *capi.TensorFlow, op *catalog.Op, attrs catalog.Attrs) (*compose.Graph, error) {
	unregistered := func(name string) *catalog.Op {
		if inner := catalog.Lookup(name); inner != nil && inner.RewriteOnly && rt.OpDef(name) == nil {
			return inner
		}
		return nil
	}
	return op.Expand(attrs, func(name string) *tfpb.OpDef {
		if inner := unregistered(name); inner != nil {
			return inner.Def
		}
		return rt.OpDef(name)
	}, unregistered)
}

func (k *composed) Close() {
	shared.Lock()
	k.users--
	last := k.users == 0
	if last {
		delete(shared.kernels, k.key)
	}
	shared.Unlock()
	// Outside the lock: a composition may itself hold fallback kernels.
	if last && k.session != nil {
		k.session.Close()
	}
}

func (k *composed) Compute(call *capi.Call) error {
	step, err := k.start()
	if err != nil {
		return err
	}
	return call.Delegate(step, k.explain)
}

// explain gives a failed check in the composition the status code and message that the native kernel would give.
func (k *composed) explain(err error) error {
	switch check, message := k.graph.Explain(err.Error()); {
	case check == nil:
		return err
	case check.Unimplemented:
		return capi.Errorf(capi.Unimplemented, "%s", message)
	default:
		return capi.Errorf(capi.InvalidArgument, "%s", message)
	}
}

// start makes the inner session, once. It waits for the first call because the
// first session in a process sizes the intra-op pool, and that must be the service's.
func (k *composed) start() (*capi.Step, error) {
	k.starting.Lock()
	defer k.starting.Unlock()
	if k.step != nil {
		return k.step, nil
	}
	graph, feeds, fetches := k.graph.Standalone()
	session, err := k.rt.NewSession(graph, innerConfig, onCallingThread)
	if err != nil {
		return nil, k.cannotStart(err)
	}
	step, err := session.Step(feeds, fetches)
	if err != nil {
		session.Close()
		return nil, k.cannotStart(err)
	}
	k.session, k.step = session, step
	return step, nil
}

// cannotStart replaces the status code of a session that failed to start. TensorFlow's
// code would blame the caller's arguments, but the graph is ours.
func (k *composed) cannotStart(err error) error {
	code := capi.CodeOf(err)
	if code != capi.ResourceExhausted {
		code = capi.Internal
	}
	return capi.Errorf(code, "start the fallback for %.200s: %v", k.key, err)
}
