package inference

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/calls/rows"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// mixedRows is evidence that a signature's outputs do not follow its rows.
type mixedRows string

func (m mixedRows) Error() string { return string(m) }

// stopIf ends the batching if an error shows that it is unsound, and reports whether it did.
func (b *batcher) stopIf(err error) bool {
	mixed := errors.As(err, new(mixedRows))
	if mixed && !b.stopped.Swap(true) {
		b.report(err)
	}
	return mixed
}

// checkNowAndThen checks the first batches, and then ever fewer. Padded ones have a count of their own.
func (b *batcher) checkNowAndThen(s *step, members []*member, outputs [][]tensor.Value, padded bool) error {
	if b.stopped.Load() {
		return mixedRows("it was found out while these calls waited")
	}
	count := &b.plain
	if padded {
		count = &b.padded
	}
	if n := count.Add(1); b.entry.effects.Random || n > 4 && n&(n-1) != 0 {
		return nil
	}
	return b.check(s, members, outputs)
}

// check runs two members alone, and compares: the last, which has others before it, and the smallest, which was padded most.
func (b *batcher) check(s *step, members []*member, outputs [][]tensor.Value) error {
	last := len(members) - 1
	smallest := slices.MinFunc(members[:last], func(a, b *member) int { return sizeOf(a.inputs).Bytes - sizeOf(b.inputs).Bytes })
	for _, i := range []int{slices.Index(members, smallest), last} {
		alone, err := s.run(members[i].ctx, members[i].inputs)
		if err != nil {
			return err
		}
		for at, output := range s.outputs {
			if rows.Alike(alone[at], outputs[i][at]) {
				continue
			}
			if !isPaddedByModel(alone[at], outputs[i][at]) || !b.setApart(output.name) {
				return mixedRows(fmt.Sprintf("a call's output %q is different in a batch", output.name))
			}
		}
	}
	return nil
}

// isPaddedByModel reports whether an output looks like a tokenizer's ids, padded to the longest text of the batch.
func isPaddedByModel(alone, inBatch tensor.Value) bool {
	return tensor.KindOf(alone.Elements.Type) != tensor.Float && !slices.Equal(alone.Shape(), inBatch.Shape())
}

// setApart has an output computed for each call alone, and reports whether any is left to gain from a batch.
// A model that gives token ids beside its embeddings is thus batched, and each call still gets just its own ids.
func (b *batcher) setApart(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.apart, name) {
		b.apart = append(b.apart, name)
	}
	return len(b.apart) < len(b.entry.outputs)
}

// apartOf returns the outputs of a step that are set apart.
func (b *batcher) apartOf(s *step) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.apart), func(name string) bool { return indexOf(s.outputs, name) < 0 })
}

// redoApart replaces the outputs that are set apart with those of a step for each member, which computes no others.
func (b *batcher) redoApart(s *step, members []*member, outputs [][]tensor.Value) error {
	names := b.apartOf(s)
	if len(names) == 0 {
		return nil
	}
	part, err := b.entry.stepFor(s.omitted, names)
	if err != nil {
		return err
	}
	for i, m := range members {
		alone, err := part.run(m.ctx, m.inputs)
		if err != nil && m.ctx.Err() == nil {
			return err
		} else if err != nil {
			outputs[i] = nil
			continue
		}
		for _, name := range names {
			outputs[i][indexOf(s.outputs, name)] = alone[indexOf(part.outputs, name)]
		}
	}
	return nil
}

// try runs and checks a batch of made-up inputs, if there can be one.
func (b *batcher) try(ctx context.Context) error {
	var s *step
	var members []*member
	for _, seed := range []uint64{0, 2, 5} {
		inputs, ok := b.entry.sample(seed)
		own, values, err := b.entry.bind(inputs)
		if !ok || err != nil || own.work == nil {
			return nil
		}
		for i, value := range values {
			if s != nil && !s.inputs[i].joins(value) {
				values[i] = members[0].inputs[i]
			}
		}
		count, _ := b.group(own, values)
		if count == 0 {
			return nil
		}
		s, members = own, append(members, &member{ctx: ctx, inputs: values, rows: count})
	}
	outputs, _, err := b.runJoined(s, members)
	if err == nil {
		err = b.check(s, members, outputs)
	}
	if err == nil {
		err = b.redoApart(s, members, outputs) // so that TensorFlow plans that step now
	}
	return err
}
