// Package inference loads a SavedModel and calls its signatures, with no cgo and no binding.
//
//	model, err := inference.Load(ctx, path, nil)
//	defer model.Close()
//	x, err := inference.NewTensor([]float32{-2, 0, 1}, 1, 3)
//	outputs, err := model.Call(ctx, "", map[string]inference.Tensor{"x": x})
//	y, err := inference.Values[float32](outputs["y"])
//
// Tensors live in Go memory, so only a Model needs closing. A program can use a binding beside it.
//
// It needs Linux. On other systems it compiles, and Load returns an error that wraps errors.ErrUnsupported.
package inference

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/sys/heap"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	info       *savedmodel.Model
	session    *prepare.Session
	signatures map[string]*entry
	// queues holds one for each set of limits that a signature has.
	queues   map[queue.Limits]*queue.Queue
	counters counters
	// threads is what this model has added to ownThreads.
	threads int64

	// entering guards closed, so that no call is added to calls once Close has begun to wait.
	entering sync.Mutex
	closed   bool
	// calls counts the calls in flight, and steps TensorFlow's work, which can go on after a cancelled call has returned.
	calls, steps sync.WaitGroup
	freeing      sync.Once
}

// Load opens a model as savedmodel.Open does with no tags, and loads it as LoadModel does.
func Load(ctx context.Context, path string, opts *Options) (*Model, error) {
	source, err := prepare.Open(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	model, _, err := load(ctx, source.AsItIs(), cmp.Or(opts, &Options{}))
	return model, err
}

// LoadModel provides the ops that an opened model needs, loads it into TensorFlow, and warms it up. It sets the same
// fields and gives the same errors as saved.Prepare, with one difference: if the model has loops or several outputs, Dir
// is a copy in which a call can stop the loops, and skip outputs. Closing the returned model releases any copy, so saved
// needs no Close for it.
//
// It loads one whole version, even while a deployment replaces the files, or else its error wraps
// savedmodel.ErrChanged. The context can end the preparation, but not TensorFlow's own loading.
func LoadModel(ctx context.Context, saved *savedmodel.Model, opts *Options) (*Model, error) {
	core, err := saved.Core()
	if err != nil {
		return nil, err
	}
	model, core, err := load(ctx, core, cmp.Or(opts, &Options{}))
	saved.SetCore(core)
	return model, err
}

// load also returns the prepared model, even with an error, since that describes why it cannot run.
func load(ctx context.Context, core *prepare.Model, opts *Options) (*Model, *prepare.Model, error) {
	if err := opts.check(); err != nil {
		return nil, nil, err
	}
	config, threads, err := opts.config()
	if err != nil {
		return nil, nil, err
	}
	defer heap.Loading()()
	opts.guardMemory()
	defer memory.Rebase()
	core, session, err := opts.startSession(ctx, core, config)
	// In a model of a few fused ops, passing nodes between TensorFlow's threads would take a third of a short call.
	if err == nil && threads > 0 && core.IsMostlyFused() {
		if err = session.RunOnCaller(); err != nil {
			session.Close()
		}
	}
	if err != nil {
		ownThreads.Add(-threads)
		if errors.As(err, &prepare.LoadError{}) {
			err = failure("TensorFlow cannot load the model", err)
		}
		return nil, core, err
	}
	m := &Model{info: &savedmodel.Model{}, session: session, signatures: map[string]*entry{}, queues: map[queue.Limits]*queue.Queue{}, threads: threads}
	m.info.SetCore(core)
	strict := trustsShapes(core.Survey.Uses)
	for key, described := range m.info.Signatures {
		m.signatures[key] = newEntry(session, key, described, core.Signatures[key].Targets)
		m.signatures[key].strict = strict
	}
	if err := m.start(ctx, opts); err != nil {
		_ = m.Close() // its error is nil
		return nil, core, err
	}
	return m, core, nil
}

func (o *Options) startSession(ctx context.Context, core *prepare.Model, config *tfpb.ConfigProto) (*prepare.Model, *prepare.Session, error) {
	var threads *int
	if count := int(config.GetIntraOpParallelismThreads()); count > 0 {
		threads = &count
	}
	if o.SkipPrepare {
		if err := cmp.Or(core.CheckCallable(), provide.SetThreads(ctx, threads)); err != nil {
			return nil, nil, err
		}
		session, err := core.Load(ctx, config)
		return core, session, err
	}
	loaderOptions := o.Loader
	if threads != nil {
		loaderOptions = slices.Concat([]loader.Option{loader.WithThreads(*threads)}, loaderOptions)
	}
	settings, err := provide.NewSettings(loaderOptions...)
	if err != nil {
		return nil, nil, err
	}
	return core.Source.Load(ctx, prepare.Options{Settings: settings, ForCalls: true}, config)
}

// start readies a loaded model for calls.
func (m *Model) start(ctx context.Context, opts *Options) error {
	if !opts.SkipWarmUp {
		m.warmUp(ctx, opts)
	}
	if opts.Batching != nil {
		if err := m.startBatching(ctx, opts); err != nil {
			return err
		}
	}
	accelerated := m.session.HasAccelerator()
	for _, e := range m.signatures {
		limits := opts.limits(e, accelerated)
		if m.queues[limits] == nil {
			m.queues[limits] = queue.New(limits)
		}
		e.queue = m.queues[limits]
	}
	return nil
}

// Info returns the model's signatures and the loader's report. The caller must not change it.
func (m *Model) Info() *savedmodel.Model { return m.info }

// Close waits for the calls in flight and for what TensorFlow is still doing for abandoned ones, which it stops as
// a deadline would. Then it gives the model's memory back to the system, and releases any rewritten copy.
// Later calls return ErrClosed. It can be repeated, and its error is nil.
func (m *Model) Close() error {
	m.entering.Lock()
	m.closed = true
	m.entering.Unlock()
	m.freeing.Do(func() {
		m.calls.Wait()
		m.session.Cancel()
		m.steps.Wait()
		m.session.Close()
		ownThreads.Add(-m.threads)
	})
	return nil
}

// enter counts a call as in flight, unless the model is closed.
func (m *Model) enter() bool {
	m.entering.Lock()
	defer m.entering.Unlock()
	if !m.closed {
		m.calls.Add(1)
	}
	return !m.closed
}
