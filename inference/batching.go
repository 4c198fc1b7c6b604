package inference

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// Batching joins the calls that are waiting for a model, along their first dimension. A call never waits
// for others while the model is idle. Each keeps its deadline, and gets the answer or the error that it would
// get alone, but for rounding. Only calls of about the same length are joined.
//
// A signature is not batched if it changes the model's state, or if one row's outputs depend on the other rows. To
// find that out, Load tries made-up inputs, and now and then a call is run both in its batch and alone. That
// cannot be done for a signature that draws random numbers, so it is batched only if Signatures names it.
type Batching struct {
	// Signatures names those to batch, and Load fails if one of them cannot be. With none,
	// it batches all that can be, and warns of the others. Model.Stats gives the reasons.
	Signatures []string
	// MaxRows is the most rows in a batch; 0 is 32. A call with as many runs alone.
	MaxRows int
	// Pad also joins dense inputs that differ in a later dimension, by padding them with zeros or
	// empty strings, which the model must ignore. Outputs of the padded length are cut back.
	Pad bool
}

func (b *Batching) maxRows() int {
	if b == nil {
		return 0
	}
	return cmp.Or(b.MaxRows, 32)
}

// batcher joins the calls of one signature.
type batcher struct {
	entry   *entry
	maxRows int
	pad     bool
	// plain and padded count the batches without and with padding, so that checkNowAndThen can pick some.
	plain, padded atomic.Int64
	// widths has the outputs' shapes in the batches so far.
	widths widths
	// stopped is set once one row's outputs are seen to depend on the other rows. Then report is called with the evidence.
	stopped atomic.Bool
	report  func(why error)

	// apart names the outputs that each call of a batch computes alone.
	mu    sync.Mutex
	apart []string

	counters *counters
}

func (m *Model) startBatching(ctx context.Context, opts *Options) error {
	settings, err := provide.NewSettings(opts.Loader...)
	if err != nil {
		return err
	}
	named := opts.Batching.Signatures
	keys := named
	if len(keys) == 0 {
		keys = slices.Sorted(maps.Keys(m.signatures))
	}
	for _, key := range keys {
		e, err := m.find(key)
		if e == nil {
			return err
		}
		b, why := m.newBatcher(ctx, e, opts.Batching)
		report := func(why error) { m.warnUnbatched(context.WithoutCancel(ctx), settings.Logger, e.key, why) }
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case why == nil:
			b.report, e.batcher = report, b
		case len(named) > 0:
			return e.explain(capi.InvalidArgument, fmt.Errorf("the signature cannot be batched: %w; leave it out of Batching.Signatures", why))
		default:
			report(why)
		}
	}
	return nil
}

// newBatcher returns a signature's batcher, or an error that says why it cannot be batched.
func (m *Model) newBatcher(ctx context.Context, e *entry, opts *Batching) (*batcher, error) {
	if err := e.whyUnbatchable(); err != nil {
		return nil, err
	}
	if e.effects.Random && len(opts.Signatures) == 0 {
		return nil, errors.New("it draws random numbers, so nothing can check that a batch keeps its callers' rows apart")
	}
	b := &batcher{entry: e, maxRows: opts.maxRows(), pad: opts.Pad, counters: &m.counters}
	if !m.mayRehearse(e) {
		return b, nil
	}
	// The trial has a batcher of its own, since it must stay out of the counters, and may run on after await returns.
	trial := &batcher{entry: e, pad: opts.Pad, counters: &counters{}}
	if err := m.await(ctx, e.rehearsalLimit(), trial.try); errors.As(err, new(mixedRows)) {
		return nil, err
	}
	b.apart = trial.apartOf(e.usual)
	return b, nil
}

func (m *Model) warnUnbatched(ctx context.Context, logger *slog.Logger, key string, why error) {
	m.counters.noteUnbatched(key, why)
	provide.LogOnce(ctx, logger, []*abi.Warning{{
		Code: abi.NotBatched, Library: m.info.SourceDir, Signatures: []string{key},
		Message: fmt.Sprintf("each call of the signature %q runs alone: %v", key, why),
		Remedy:  "name for batching only the signatures whose rows do not affect each other, or export such a one",
	}})
}

// whyUnbatchable returns a reason against batching that shows in the graph or the signature, without running anything.
func (e *entry) whyUnbatchable() error {
	switch {
	case e.unusable != nil:
		return errors.New("it cannot be called")
	case e.effects.Gathers:
		return errors.New("it batches its calls itself")
	case e.effects.Changes != "":
		return escape.Errorf("its op %s may change the model's state", e.effects.Changes)
	case e.effects.Waits:
		return errors.New("it waits for other calls")
	case !slices.ContainsFunc(e.inputs, port.hasRows):
		return errors.New("no input has a first dimension of any size")
	case len(e.outputs) == 0:
		return errors.New("it has no output")
	}
	for _, output := range e.outputs {
		if !output.hasRows() {
			return fmt.Errorf("the output %q has no first dimension of any size", output.name)
		}
	}
	return nil
}

func (p port) hasRows() bool { return p.Shape == nil || len(p.Shape) > 0 && p.Shape[0] < 0 }
