package inference

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// maxSteps bounds the threads and the memory that cancelled calls can hold: each step blocks a thread.
const maxSteps = 256

// Call runs a signature on inputs, and returns all its outputs. The signature "" is the model's only
// one, or else "serving_default". An input that has a default may be left out. If a name, type or shape
// is wrong, the error shows the signature.
//
// When the context ends, Call returns its error at once, and has no more use for the inputs. TensorFlow's
// work goes on to its end, but for this: a loop or a wait stops at the deadline, or when the model is closed.
// A model works on up to 256 calls at a time; more wait their turn.
//
// Any other error is ErrClosed or an *Error.
func (m *Model) Call(ctx context.Context, signature string, inputs map[string]Tensor) (map[string]Tensor, error) {
	if !m.admit() {
		return nil, ErrClosed
	}
	defer m.calls.Done()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e, err := m.find(signature)
	if err != nil {
		return nil, err
	}
	step, feeds, err := e.bind(inputs)
	if err != nil {
		return nil, err
	}
	var fetched []tensor.Tensor
	if len(step.fetches)+len(e.targets) > 0 {
		fetched, err = m.run(ctx, step.Step, feeds)
		if err != nil {
			return nil, err
		}
	}
	return e.gather(step, feeds, fetched)
}

func (m *Model) find(key string) (*entry, error) {
	if key == "" && len(m.signatures) == 1 {
		for _, only := range m.signatures {
			return only, only.unusable
		}
	}
	key = cmp.Or(key, "serving_default")
	if e := m.signatures[key]; e != nil {
		return e, e.unusable
	}
	return nil, errorf(capi.InvalidArgument, "the model has no signature %q: use one of %s", key,
		escape.Line(strings.Join(slices.Sorted(maps.Keys(m.signatures)), ", ")))
}

// run takes one step of the session, and waits for it no longer than the context lasts.
func (m *Model) run(ctx context.Context, step *prepare.Step, feeds []tensor.Tensor) ([]tensor.Tensor, error) {
	select {
	case m.steps <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	fed, err := step.Feed(feeds)
	if err != nil {
		<-m.steps
		return nil, failure("cannot feed the model", err)
	}
	var fetched []tensor.Tensor
	work := func() {
		fetched, err = fed.Run(ctx)
		<-m.steps
	}
	if ctx.Done() == nil {
		work()
	} else {
		done := make(chan struct{})
		go func() {
			work()
			close(done)
		}()
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return fetched, err
	}
	return nil, failure("the model failed", err)
}
