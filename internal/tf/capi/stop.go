package capi

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Stop says how the end of a context stops a step. With the zero value, the step runs on.
type Stop struct {
	// Flag names a tensor to feed with one int32. That is 1 until the context ends, and then 0.
	Flag string
	// Timeout gives TensorFlow the context's deadline, at which it stops loops and waits. It cannot see a cancellation.
	Timeout bool
}

// StopBy sets how the step is stopped. Call it once, before the first Feed.
func (step *Step) StopBy(stop Stop) error {
	step.stop = stop
	if stop.Flag == "" {
		return nil
	}
	flag, err := step.session.graph.outputs([]string{stop.Flag})
	step.feeds = append(step.feeds, flag...)
	return err
}

var raisedFlag = tensor.FromInts(tfpb.DataType_DT_INT32, []int64{1}, 1)

// lowerAtEnd sets a flag tensor to 0 when a context ends. Once release has returned, the tensor can be deleted.
func lowerAtEnd(ctx context.Context, flag cTensor) (release func()) {
	value, lowered := (*int32)(tf.TensorData(flag)), make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		atomic.StoreInt32(value, 0)
		close(lowered)
	})
	return func() {
		if !prevent() {
			<-lowered
		}
	}
}

// maxTimeout is far below where TensorFlow's clock arithmetic overflows.
const maxTimeout = 365 * 24 * time.Hour

// timeoutMs returns the timeout to give TensorFlow in place of the session's own, or 0.
func (step *Step) timeoutMs(ctx context.Context) int64 {
	deadline, limited := ctx.Deadline()
	if !limited || !step.stop.Timeout {
		return 0
	}
	timeout := min(max(time.Until(deadline), 0), maxTimeout).Milliseconds() + 1
	if own := step.session.timeoutMs; own > 0 && own < timeout {
		return 0
	}
	return timeout
}
