package prepare

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Effects returns what a call of a signature does, in the model as it was exported.
func (s *Session) Effects(key string) signature.Effects { return s.effects[key] }

// noticesTimeout matches the stock ops that notice a step's timeout.
var noticesTimeout = regexp.MustCompile(`^(While|StatelessWhile|For|LoopCond|MutexLock|Recv|RemoteCall)$|` +
	`Queue|Barrier|Stage|Unstage|Peek|Accumulator|Iterator|Dataset|Collective|Rpc`)

// Step is one way to call a signature, which a context can stop.
type Step struct {
	step         *capi.Step
	takesTimeout bool
}

// Step looks up the tensors to feed and to fetch for a signature. It also runs the signature's targets.
func (s *Session) Step(key string, feeds, fetches []string) (*Step, error) {
	step, err := s.Session.Step(feeds, fetches, s.source.Signatures[key].Targets...)
	return &Step{step, slices.ContainsFunc(s.Ops(), noticesTimeout.MatchString)}, err
}

// FedStep is a step with its inputs in C memory. It must be run exactly once, which frees them.
type FedStep struct {
	fed          capi.FedStep
	takesTimeout bool
}

// Feed copies the inputs, so that the step can outlast them.
func (s *Step) Feed(inputs []tensor.Tensor) (FedStep, error) {
	fed, err := s.step.Feed(inputs)
	return FedStep{fed, s.takesTimeout}, err
}

// Run returns copies of the fetched tensors, or the context's error if that stopped the step.
func (f FedStep) Run(ctx context.Context) ([]tensor.Tensor, error) {
	if !f.takesTimeout {
		ctx = context.WithoutCancel(ctx)
	}
	fetched, err := f.fed.Run(ctx)
	if deadline, limited := ctx.Deadline(); limited && err != nil && capi.CodeOf(err) == capi.DeadlineExceeded && !time.Now().Before(deadline) {
		return nil, context.DeadlineExceeded // the context's own timer may be late
	}
	return fetched, err
}
