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
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Options are for loading a model. Nil and the zero value mean the defaults.
type Options struct {
	// Threads is how many threads one op may use, in TensorFlow and in opbridge's kernels; 0 is one
	// for each core. It holds for the whole process, and TensorFlow takes only its first session's.
	Threads int
	// InterOpThreads gives the model so many threads of its own to run ops side by side. With 0,
	// it shares TensorFlow's with the other models.
	InterOpThreads int
	// Config is a serialized tensorflow.ConfigProto, for any other setting of the session.
	Config []byte

	// Loader holds the options for savedmodel.Prepare.
	Loader []loader.Option
	// SkipPrepare loads the model as it is, with only the ops that the process has already.
	SkipPrepare bool
}

// maxThreads keeps a slip from ending the process, as TensorFlow does when it cannot start a thread.
const maxThreads = 4096

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	info       *savedmodel.Model
	session    *prepare.Session
	signatures map[string]*entry

	// admitting guards closed, and the start of each of the calls.
	admitting sync.Mutex
	closed    bool
	calls     sync.WaitGroup
	freeing   sync.Once
	// steps has an element for each step that TensorFlow is running. A step can outlast its call.
	steps chan struct{}
}

// Load opens a model as savedmodel.Open does with no tags, and loads it as LoadModel does.
func Load(ctx context.Context, path string, opts *Options) (*Model, error) {
	source, err := prepare.Open(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	return newModel(cmp.Or(opts, &Options{}).load(ctx, source.AsItIs()))
}

// LoadModel provides the ops that an opened model needs, and loads it into TensorFlow. It prepares
// it as saved.Prepare does, with the same fields and errors, but for this: where the fallback for an
// op has a loop, Dir is a copy with that loop in its graph, for deadlines to stop. A copy is the
// returned model's to release, so saved needs no Close on this account.
//
// It loads one whole version, even while a deployment replaces the files, or else its error wraps
// savedmodel.ErrChanged. The context can end the preparation, but not TensorFlow's own loading.
func LoadModel(ctx context.Context, saved *savedmodel.Model, opts *Options) (*Model, error) {
	opts = cmp.Or(opts, &Options{})
	core, err := saved.Core()
	if err != nil {
		return nil, err
	}
	core, session, err := opts.load(ctx, core)
	saved.SetCore(core)
	return newModel(core, session, err)
}

// load returns the model as it was prepared, if it got that far.
func (o *Options) load(ctx context.Context, core *prepare.Model) (*prepare.Model, *prepare.Session, error) {
	config, err := o.config()
	if err != nil {
		return nil, nil, err
	}
	if o.SkipPrepare {
		if err := core.CheckCallable(); err != nil {
			return nil, nil, err
		}
		session, err := core.Load(ctx, config)
		return core, session, err
	}
	loaderOptions := o.Loader
	if o.Threads > 0 {
		loaderOptions = slices.Concat([]loader.Option{loader.WithThreads(o.Threads)}, loaderOptions)
	}
	settings, err := provide.NewSettings(loaderOptions...)
	if err != nil {
		return nil, nil, err
	}
	return core.Source.Load(ctx, prepare.Options{Settings: settings, SpliceLoops: true}, config)
}

func newModel(core *prepare.Model, session *prepare.Session, err error) (*Model, error) {
	if errors.As(err, &prepare.LoadError{}) {
		return nil, failure("TensorFlow cannot load the model", err)
	} else if err != nil {
		return nil, err
	}
	m := &Model{info: &savedmodel.Model{}, session: session, signatures: map[string]*entry{}, steps: make(chan struct{}, maxSteps)}
	m.info.SetCore(core)
	for key, described := range m.info.Signatures {
		m.signatures[key] = newEntry(session, key, described, session.Signatures[key], core.Signatures[key].Targets)
	}
	return m, nil
}

func (o *Options) config() (*tfpb.ConfigProto, error) {
	if min(o.Threads, o.InterOpThreads) < 0 || max(o.Threads, o.InterOpThreads) > maxThreads {
		return nil, fmt.Errorf("the thread counts are %d and %d: give 0 for automatic, or up to %d", o.Threads, o.InterOpThreads, maxThreads)
	}
	config := &tfpb.ConfigProto{}
	if err := proto.Unmarshal(o.Config, config); err != nil {
		return nil, fmt.Errorf("the option Config is not a tensorflow.ConfigProto in the binary format: %w", err)
	}
	proto.Merge(config, &tfpb.ConfigProto{
		IntraOpParallelismThreads: int32(o.Threads), InterOpParallelismThreads: int32(o.InterOpThreads), UsePerSessionThreads: o.InterOpThreads > 0,
	})
	return config, nil
}

// Info returns the model's signatures and the loader's report. The caller must not change it.
func (m *Model) Info() *savedmodel.Model { return m.info }

// Close waits for the calls in flight and for what TensorFlow is still doing for cancelled ones, whose loops
// it stops. Then it frees the model, and releases any rewritten copy.
// Later calls return ErrClosed. It can be repeated, and its error is nil.
func (m *Model) Close() error {
	m.admitting.Lock()
	m.closed = true
	m.admitting.Unlock()
	m.freeing.Do(func() {
		m.calls.Wait()
		m.session.Cancel()
		for range maxSteps {
			m.steps <- struct{}{}
		}
		m.session.Close()
	})
	return nil
}

// admit counts a call as in flight, unless the model is closed.
func (m *Model) admit() bool {
	m.admitting.Lock()
	defer m.admitting.Unlock()
	if !m.closed {
		m.calls.Add(1)
	}
	return !m.closed
}
