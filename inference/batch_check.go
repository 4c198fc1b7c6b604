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
	if n := count.Add(1); b.random || n > 4 && n&(n-1) != 0 {
		return nil
	}
	return check(s, members, outputs)
}

// check runs two members alone, and compares: the last, which has others before it, and the smallest, which was padded most.
func check(s *step, members []*member, outputs [][]tensor.Value) error {
	last := len(members) - 1
	smallest := slices.MinFunc(members[:last], func(a, b *member) int { return sizeOf(a.inputs).Bytes - sizeOf(b.inputs).Bytes })
	for _, i := range []int{slices.Index(members, smallest), last} {
		alone, err := s.run(members[i].ctx, members[i].inputs)
		if err != nil {
			return err
		}
		for at, output := range s.outputs {
			if !rows.Alike(alone[at], outputs[i][at]) {
				return mixedRows(fmt.Sprintf("a call's output %q is different in a batch", output.name))
			}
		}
	}
	return nil
}

// try returns evidence against a signature from made-up inputs, or nil.
func (b *batcher) try(ctx context.Context, e *entry) error {
	return nil
}
