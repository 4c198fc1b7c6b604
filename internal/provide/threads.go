package provide

import (
	"context"
	"slices"

	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/source/native"
	"github.com/opbridge-go/opbridge/internal/sys/threads"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// SetThreads applies a thread count, as Run does with Settings.Threads, for a caller that needs no ops.
func SetThreads(ctx context.Context, count *int) error {
	if count == nil && threads.Limit() == 0 {
		return nil
	}
	return inTurn(ctx, func(*capi.TensorFlow) error { return setThreads(count) })
}

// setThreads sets the thread count of all our kernels. If count is nil, it applies the last count
// again, which reaches any native kernels that have been loaded since.
func setThreads(count *int) error {
	if count != nil {
		threads.SetLimit(*count)
	} else if threads.Limit() == 0 {
		return nil
	}
	var own *plan.Library
	if i := slices.IndexFunc(process.loaded, func(lib *plan.Library) bool { return lib.Kind == plan.Native }); i >= 0 {
		own = process.loaded[i]
	}
	return native.SetThreads(own, threads.Limit())
}
