package inference

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Call runs a signature on inputs, and returns all its outputs. The signature "" is the model's only
// one, or else "serving_default". An input that has a default may be left out. If a name, type or shape
// is wrong, the error shows the signature.
//
// A model works on a few calls at a time, and more wait their turn; see Options. A call that could
// not finish by its deadline is refused at once, with an error that wraps ErrOverloaded.
//
// When the context ends, Call returns its error at once, and has no more use for the inputs. The model's loops
// stop then. A wait on a queue stops only at a deadline, as does a loop with SkipPrepare or with no folder
// to write in. Nothing stops a loop under jit_compile, a single kernel, or the ops outside any loop.
//
// Any other error is ErrClosed or an *Error.
func (m *Model) Call(ctx context.Context, signature string, inputs map[string]Tensor) (map[string]Tensor, error) {
	return m.CallFor(ctx, signature, inputs)
}

// CallFor is Call for only some outputs, or for all if none is named. It skips the work that only the others
// need, for a signature's first 16 choices of them. The first call with each choice is slow, as TensorFlow plans it.
func (m *Model) CallFor(ctx context.Context, signature string, inputs map[string]Tensor, outputs ...string) (_ map[string]Tensor, err error) {
	if !m.enter() {
		return nil, ErrClosed
	}
	defer m.calls.Done()
	defer func() { m.counters.countCall(err) }()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	step, values, err := e.bind(inputs, outputs...)
	if err != nil {
		return nil, err
	}
	if values, err = m.runWithinMemory(ctx, e, step, values); err != nil {
		return nil, err
	}
	named := make(map[string]Tensor, len(values))
	for i, output := range step.outputs {
		if len(outputs) == 0 || slices.Contains(outputs, output.name) {
			named[output.name] = Tensor{value: values[i]}
		}
	}
	return named, nil
}

func (m *Model) find(key string) (*entry, error) {
	key = signature.Choose(m.signatures, key)
	if e := m.signatures[key]; e != nil {
		return e, e.unusable
	}
	return nil, errorf(capi.InvalidArgument, "the model has no signature %q: use one of %s", key,
		escape.Line(strings.Join(slices.Sorted(maps.Keys(m.signatures)), ", ")))
}

// takeTurn waits in the signature's queue, and then runs the step alone or in a batch.
func (m *Model) takeTurn(ctx context.Context, e *entry, s *step, inputs []tensor.Value) ([]tensor.Value, error) {
	if s.work == nil {
		return s.run(ctx, inputs)
	}
	call := &queue.Call{Timing: s.timing, Size: sizeOf(inputs)}
	if e.batcher != nil {
		e.batcher.offer(ctx, call, s, inputs)
	}
	turn, err := e.queue.Enter(ctx, call)
	if errors.As(err, new(queue.Refusal)) {
		return nil, overloaded(err)
	} else if err != nil {
		return nil, err
	}
	if len(turn.Calls) > 1 {
		return m.runTogether(ctx, e.batcher, s, turn, call)
	}
	if call.Rows > 0 {
		m.counters.countBatch(call.Rows)
	}
	return m.runAlone(ctx, s, turn, inputs)
}

func sizeOf(inputs []tensor.Value) (size queue.Size) {
	for _, input := range inputs {
		t := input.Elements
		size.Bytes += len(t.Data) + len(t.Strings)
		for _, text := range t.Strings {
			size.Bytes += len(text)
		}
		if len(t.Shape) == 0 && tensor.KindOf(t.Type) == tensor.Int {
			size.Count += uint64(max(t.Int(0), 0))
		}
	}
	return size
}

// runAlone runs one call, and returns early if its context ends. The call keeps its place in the queue until TensorFlow is
// done.
func (m *Model) runAlone(ctx context.Context, s *step, turn *queue.Turn, inputs []tensor.Value) ([]tensor.Value, error) {
	start := time.Now()
	feeds, err := s.flatten(inputs)
	var fed prepare.FedStep
	if err = cmp.Or(err, ctx.Err()); err == nil {
		fed, err = s.feed(feeds)
	}
	if err != nil {
		turn.End(false)
		return nil, err
	}
	var fetched []tensor.Tensor
	work := func() {
		fetched, err = fed.Run(ctx)
		if ctx.Err() != nil || isContextError(err) {
			m.counters.countAbandonedRun(start)
		}
		turn.End(err == nil)
	}
	if ctx.Done() == nil {
		work()
	} else {
		done := make(chan struct{})
		m.steps.Go(func() {
			work()
			close(done)
		})
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err != nil {
		return nil, runFailure(err)
	}
	return s.gather(feeds, fetched)
}
