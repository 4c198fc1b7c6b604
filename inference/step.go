package inference

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// step is a choice of a signature's inputs and outputs. It turns their values into TensorFlow's tensors, and back.
type step struct {
	inputs, outputs []port
	omitted         []string
	feeds, fetches  []string
	// work is nil if every output is an input.
	work *prepare.Step
	// timing is nil if the step may wait for other calls, since past times then predict nothing.
	timing *queue.Timing
}

func (e *entry) newStep(omitted []string, outputs []port) (s *step, err error) {
	inputs := slices.DeleteFunc(slices.Clone(e.inputs), func(p port) bool { return slices.Contains(omitted, p.name) })
	s = &step{inputs: inputs, outputs: outputs, omitted: omitted}
	if !e.effects.Waits {
		s.timing = &queue.Timing{Varies: e.effects.Loops}
	}
	for _, input := range inputs {
		for _, part := range input.Parts {
			s.feeds = append(s.feeds, part.Name)
		}
	}
	for _, output := range outputs {
		for _, part := range output.Parts {
			// TensorFlow refuses to fetch what is fed.
			if !slices.Contains(s.feeds, part.Name) {
				s.fetches = append(s.fetches, part.Name)
			}
		}
	}
	if len(outputs) < len(e.outputs) {
		s.work, err = e.session.PartStep(e.key, s.feeds, s.fetches)
	} else {
		s.work, err = e.session.Step(e.key, s.feeds, s.fetches)
	}
	if len(s.fetches) == 0 && len(outputs) > 0 {
		s.work = nil
	}
	return s, err
}

// run runs the step on this goroutine, bypassing the queue and the counters. The values are in the order of the ports.
func (s *step) run(ctx context.Context, inputs []tensor.Value) ([]tensor.Value, error) {
	feeds, err := s.flatten(inputs)
	if err != nil {
		return nil, err
	}
	var fetched []tensor.Tensor
	if s.work != nil {
		fed, err := s.feed(feeds)
		if err != nil {
			return nil, err
		}
		if fetched, err = fed.Run(ctx); err != nil {
			return nil, runFailure(err)
		}
	}
	return s.gather(feeds, fetched)
}

func (s *step) feed(feeds []tensor.Tensor) (prepare.FedStep, error) {
	fed, err := s.work.Feed(feeds)
	if err != nil {
		return fed, failure("cannot feed the model", err)
	}
	return fed, nil
}

func runFailure(err error) error {
	if isContextError(err) {
		return err
	}
	return failure("the model failed", err)
}

func isContextError(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// flatten returns the tensors to feed.
func (s *step) flatten(inputs []tensor.Value) (feeds []tensor.Tensor, err error) {
	feeds = make([]tensor.Tensor, 0, len(s.feeds))
	for i, input := range s.inputs {
		if feeds, err = input.appendParts(feeds, inputs[i]); err != nil {
			return nil, errorf(capi.InvalidArgument, "input %q: %v", input.name, err)
		}
	}
	return feeds, nil
}

// appendParts adds an input's tensors, in the order of the port's parts.
func (p port) appendParts(feeds []tensor.Tensor, v tensor.Value) ([]tensor.Tensor, error) {
	feeds = append(feeds, v.Elements)
	if v.Sparse != nil {
		rank := int64(len(v.Sparse.Shape))
		return append(feeds, tensor.FromInts(tfpb.DataType_DT_INT64, v.Sparse.Indices, v.Elements.Shape[0], rank),
			tensor.FromInts(tfpb.DataType_DT_INT64, v.Sparse.Shape, rank)), nil
	}
	for i, splits := range v.RowSplits {
		dtype := tfpb.DataType_DT_INT64
		if p.Parts[1+i].Type == tfpb.DataType_DT_INT32 {
			dtype = tfpb.DataType_DT_INT32
		}
		if end := splits[len(splits)-1]; dtype == tfpb.DataType_DT_INT32 && end > math.MaxInt32 {
			return feeds, fmt.Errorf("its row splits reach %d, and the model takes them as int32", end)
		}
		feeds = append(feeds, tensor.FromInts(dtype, splits, int64(len(splits))))
	}
	return feeds, nil
}

// gather makes the outputs from what was fed and fetched.
func (s *step) gather(feeds, fetched []tensor.Tensor) ([]tensor.Value, error) {
	outputs := make([]tensor.Value, len(s.outputs))
	for at, output := range s.outputs {
		parts := make([]tensor.Tensor, len(output.Parts))
		for i, part := range output.Parts {
			if fed := slices.Index(s.feeds, part.Name); fed >= 0 {
				parts[i] = feeds[fed].Clone()
			} else {
				parts[i], fetched = fetched[0], fetched[1:]
			}
		}
		var err error
		if outputs[at], err = output.assemble(parts); err != nil {
			return nil, errorf(capi.Internal, "the model's output %q is malformed: %v", output.name, err)
		}
	}
	return outputs, nil
}

// assemble is the inverse of appendParts.
func (p port) assemble(parts []tensor.Tensor) (tensor.Value, error) {
	v := tensor.Value{Elements: parts[0]}
	if len(parts) == 1 {
		return v, nil
	}
	lists := make([][]int64, len(parts)-1)
	for i, part := range parts[1:] {
		var err error
		lists[i], err = part.Ints()
		if err != nil {
			return v, err
		}
	}
	if p.Sparse {
		v.Sparse = &tensor.Sparse{Indices: lists[0], Shape: lists[1]}
	} else {
		v.RowSplits = lists
	}
	return v, v.Check()
}
