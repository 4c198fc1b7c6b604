package prepare

import (
	"context"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Effects returns what a call of a signature does, in the model as it was exported.
func (s *Session) Effects(key string) signature.Effects { return s.effects[key] }

// Step is one way to call a signature, which a context can stop.
type Step struct {
	step *capi.Step
	// waiters is nil unless the step may wait on a queue.
	waiters *waiters
}

// Step looks up the tensors to feed and to fetch for a signature. It also runs the signature's targets.
func (s *Session) Step(key string, feeds, fetches []string) (*Step, error) {
	step, err := s.Session.Step(feeds, fetches, s.source.Signatures[key].Targets...)
	if err == nil {
		err = step.StopBy(s.stops[key])
	}
	if s.effects[key].Waits {
		return &Step{step, s.waiters}, err
	}
	return &Step{step: step}, err
}

// PartStep is Step for only some of a signature's outputs. If it can, it skips the work that only the others need.
func (s *Session) PartStep(key string, feeds, fetches []string) (*Step, error) {
	// Skipping an output could skip a change of state that only it depends on.
	if s.effects[key].Changes == "" {
		fetches = slices.Clone(fetches)
		for i, name := range fetches {
			if _, err := s.Session.Step(nil, []string{signature.Alone(name)}); err == nil {
				fetches[i] = signature.Alone(name)
			}
		}
	}
	return s.Step(key, feeds, fetches)
}

// FedStep is a step with its inputs in C memory. It must be run exactly once, which frees them.
type FedStep struct {
	fed     capi.FedStep
	waiters *waiters
}

// Feed copies the inputs, so that the step can outlast them.
func (s *Step) Feed(inputs []tensor.Tensor) (FedStep, error) {
	fed, err := s.step.Feed(inputs)
	return FedStep{fed, s.waiters}, err
}

// Run returns copies of the fetched tensors. When the context ends, it stops what work it can, and returns the context's error.
func (f FedStep) Run(ctx context.Context) ([]tensor.Tensor, error) {
	fetched, err := f.waiters.run(ctx, f.fed)
	if err == nil {
		return fetched, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if deadline, limited := ctx.Deadline(); limited && capi.CodeOf(err) == capi.DeadlineExceeded && !time.Now().Before(deadline) {
		return nil, context.DeadlineExceeded // the context's own timer is late
	}
	return nil, err
}
