package inference

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/calls/rows"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// mixedRows is evidence that one row's outputs depend on the other rows of its batch.
type mixedRows string

func (m mixedRows) Error() string { return string(m) }

// stopIf turns batching off for good if an error is a mixedRows, and reports whether it is one.
func (b *batcher) stopIf(err error) bool {
	mixed := errors.As(err, new(mixedRows))
	if mixed && !b.stopped.Swap(true) {
		b.report(err)
	}
	return mixed
}

// checkNowAndThen compares a batch with lone calls if it is among the first four, or is the 8th, the 16th and so on.
// Padded batches are counted apart. It also checks the first batch that is padded to each shape, since an output may
// have that length by chance, and then must not be cut back.
func (b *batcher) checkNowAndThen(s *step, members []*member, outputs [][]tensor.Value, shapes batchShapes) error {
	if b.stopped.Load() {
		return mixedRows("batching was stopped while these calls waited")
	}
	before, known := b.widths.find(shapes)
	// Two batches whose inputs have the same shapes give an output different widths: the model pads that output to
	// the widest row. The sampled checks miss that for as long as the rows that they pick are the widest.
	for i, width := range before {
		if name := s.outputs[i].name; !slices.Equal(width, shapes.outputs[i]) && !b.setApart(name) {
			return mixedRows(fmt.Sprintf("the width of the output %q depends on the other rows", name))
		}
	}
	count := &b.plain
	if shapes.padded {
		count = &b.padded
	}
	n := count.Add(1)
	if due := n <= 4 || n&(n-1) == 0 || shapes.padded && !known; due && !b.entry.effects.Random {
		if err := b.check(s, members, outputs); err != nil {
			return err
		}
	}
	if !known {
		b.widths.add(shapes)
	}
	return nil
}

// check runs two members alone, and compares that with what the batch gave them. It picks the
// last, whose rows have others before them, and the smallest of the rest, which was padded most.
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

// setApart marks an output to be computed for each call alone. It reports whether any other output is still batched.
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

// redoApart replaces the outputs that are set apart with each member's own, from a lone step that computes only those.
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

// try runs and checks a batch of made-up inputs. It does nothing if no such inputs can be made, or joined.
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
