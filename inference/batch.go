package inference

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/calls/rows"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// member is a call that may be part of a batch.
type member struct {
	ctx    context.Context
	inputs []tensor.Value
	rows   int
	// copied is closed once the inputs have been copied, so that the caller may reuse its own. done is closed once outputs
	// and err are set.
	copied, done chan struct{}
	outputs      []tensor.Value
	err          error
}

func (m *member) finish(outputs []tensor.Value, err error) {
	m.outputs, m.err = outputs, err
	close(m.done)
}

// runTogether waits for a call's part of a batch, or for its context to end. The turn's first call starts the batch.
func (m *Model) runTogether(ctx context.Context, b *batcher, s *step, turn *queue.Turn, call *queue.Call) ([]tensor.Value, error) {
	if call == turn.Calls[0] {
		members := make([]*member, len(turn.Calls))
		for i, call := range turn.Calls {
			members[i] = call.Value.(*member)
			for at, input := range members[i].inputs {
				members[i].inputs[at] = input.Clone()
			}
			close(members[i].copied)
		}
		m.steps.Go(func() { turn.End(b.run(s, members)) })
	}
	own := call.Value.(*member)
	select {
	case <-own.done:
		if own.err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return own.outputs, own.err
	case <-ctx.Done():
		<-own.copied
		return nil, ctx.Err()
	}
}

// run finishes each member with its outputs or its error. It reports whether the batch succeeded whole, without being
// split.
func (b *batcher) run(s *step, members []*member) (once bool) {
	members = slices.DeleteFunc(members, func(m *member) bool { return m.ctx.Err() != nil })
	if len(members) == 0 {
		return false
	}
	outputs, shapes, err := b.runJoined(s, members)
	if err == nil && len(members) > 1 {
		if err = b.checkNowAndThen(s, members, outputs, shapes); err == nil {
			err = b.redoApart(s, members, outputs)
		}
	}
	switch {
	case err == nil:
		for i, m := range members {
			if outputs[i] != nil { // nil means that its caller has left
				m.finish(outputs[i], nil)
			}
		}
		return true
	case len(members) == 1:
		members[0].finish(nil, err)
	case b.stopIf(err):
		for i := range members {
			b.run(s, members[i:i+1])
		}
	default: // Running each half again finds, in a few steps, the calls that cause the error.
		half := len(members) / 2
		b.run(s, members[:half])
		b.run(s, members[half:])
	}
	return false
}

// runJoined runs the members' joined inputs as one step, and divides the outputs among them.
func (b *batcher) runJoined(s *step, members []*member) (outputs [][]tensor.Value, shapes batchShapes, err error) {
	ctx, release := whileAnyLasts(members)
	defer release()
	start, total := time.Now(), 0
	for _, m := range members {
		total += m.rows
	}
	inputs, err := join(s, members)
	if err != nil {
		return nil, shapes, failure("cannot join the calls", err)
	}
	b.counters.countBatch(total)
	joined, err := s.run(ctx, inputs)
	if ctx.Err() != nil {
		b.counters.countAbandonedRun(start)
	}
	if err != nil || len(members) == 1 {
		return [][]tensor.Value{joined}, shapes, err
	}
	for i, output := range joined {
		if rows.Count(output) != total {
			return nil, shapes, mixedRows(fmt.Sprintf("for %d rows, the output %q has the shape %v", total, s.outputs[i].name, output.Shape()))
		}
	}
	shapes = shapesOf(s, inputs, joined)
	var begin int64
	for _, m := range members {
		lengths, own := ownLengths(m.inputs, inputs), make([]tensor.Value, len(joined))
		shapes.padded = shapes.padded || len(lengths) > 0
		for i, output := range joined {
			inner := s.outputs[i].unpadded(output, lengths)
			if slices.Contains(inner, unclearLength) {
				return nil, shapes, fmt.Errorf("the output %q may have the length of either of two inputs", s.outputs[i].name)
			}
			if own[i], err = rows.Take(output, begin, begin+int64(m.rows), inner); err != nil {
				return nil, shapes, failure("cannot divide the batch", err)
			}
		}
		outputs, begin = append(outputs, own), begin+int64(m.rows)
	}
	return outputs, shapes, nil
}

func join(s *step, members []*member) (inputs []tensor.Value, err error) {
	inputs = slices.Clone(members[0].inputs)
	for i, first := range inputs {
		if len(members) == 1 || !s.inputs[i].joins(first) {
			continue
		}
		values := make([]tensor.Value, len(members))
		for at, m := range members {
			values[at] = m.inputs[i]
		}
		if inputs[i], err = rows.Join(values); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// unclearLength stands for the length before padding of dimensions that had different lengths, and now have the same.
// Nothing tells which of them an output's length comes from, so the batch is halved and run again.
const unclearLength = -1

// ownLengths maps each length to which a member's inputs were padded to the length that they had before.
func ownLengths(own, joined []tensor.Value) map[int64]int64 {
	lengths := map[int64]int64{}
	for i, v := range own {
		for d := 1; v.IsDense() && d < len(v.Elements.Shape); d++ {
			size, padded := v.Elements.Shape[d], joined[i].Elements.Shape[d]
			if other, seen := lengths[padded]; seen && other != size {
				size = unclearLength
			}
			lengths[padded] = size
		}
	}
	maps.DeleteFunc(lengths, func(padded, size int64) bool { return padded == size })
	return lengths
}

// unpadded returns the dimensions after the first that an output would have had without padding, or nil to keep its own.
func (p port) unpadded(v tensor.Value, lengths map[int64]int64) []int64 {
	if len(lengths) == 0 || !v.IsDense() {
		return nil
	}
	shape := v.Shape()
	for d, size := range shape {
		if own, padded := lengths[size]; padded && (d >= len(p.Shape) || p.Shape[d] < 0) {
			shape[d] = own
		}
	}
	return shape[1:]
}

// whileAnyLasts returns a context that ends when all the members' contexts have ended.
func whileAnyLasts(members []*member) (ctx context.Context, release func()) {
	if len(members) == 1 {
		return members[0].ctx, func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var left atomic.Int64
	left.Store(int64(len(members)))
	stops, limited := make([]func() bool, len(members)), true
	var latest time.Time
	for i, m := range members {
		stops[i] = context.AfterFunc(m.ctx, func() {
			if left.Add(-1) == 0 {
				cancel()
			}
		})
		deadline, has := m.ctx.Deadline()
		if limited = limited && has; deadline.After(latest) {
			latest = deadline
		}
	}
	// Cancelling does not stop every kind of step. Some need a deadline, which TensorFlow must get before they start.
	stopTimer := func() {}
	if limited {
		ctx, stopTimer = context.WithDeadline(ctx, latest)
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		stopTimer()
		cancel()
	}
}
