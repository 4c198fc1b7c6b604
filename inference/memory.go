package inference

import (
	"cmp"
	"context"
	"errors"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// guardMemory makes a tensor that does not fit fail its call, or its load, and not end the process.
func (o *Options) guardMemory() {
	if o.MemoryLimit > 0 {
		memory.SetLimit(o.MemoryLimit)
	}
	// If there is no runtime, loading will say so.
	if runtime, err := capi.Open(); err == nil {
		runtime.GuardMemory()
	}
}

// runWithinMemory runs a call, and runs it again if it ran out of memory only because other calls held some. It never
// repeats a call that may change the model's state or wait on a queue.
func (m *Model) runWithinMemory(ctx context.Context, e *entry, s *step, inputs []tensor.Value) (outputs []tensor.Value, err error) {
	ended := memory.Retry(ctx, e.effects.Changes == "" && !e.effects.Waits, func() bool {
		outputs, err = m.takeTurn(ctx, e, s, inputs)
		return err != nil && isExhausted(err)
	})
	return outputs, cmp.Or(ended, err)
}

func isExhausted(err error) bool {
	var coded *Error
	return errors.As(err, &coded) && coded.Code == capi.ResourceExhausted.Name()
}
