// Package traffic tests what concurrent calls of package inference do to each other.
package traffic

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const (
	modelDir = "testdata/model"

	patience, poll = 20 * time.Second, time.Millisecond
)

type tensors = map[string]inference.Tensor

// load does not warm the model up, since that plans every signature and a test calls few.
func load(t *testing.T, opts inference.Options) *inference.Model {
	t.Helper()
	opts.SkipWarmUp, opts.Loader = true, logTo(io.Discard)
	return harness.Serve(t, modelDir, &opts)
}

func logTo(w io.Writer) []loader.Option {
	return []loader.Option{loader.WithLogger(slog.New(slog.NewTextHandler(w, nil)))}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector[T inference.Element](values ...T) inference.Tensor {
	return must(inference.NewTensor(values, int64(len(values))))
}

func floats(values ...float32) tensors { return tensors{"x": vector(values...)} }

var endless = tensors{"limits": vector[int64](math.MaxInt64)}

// outcome is a call's outputs as text, with their shapes, or its error.
type outcome struct {
	outputs map[string]string
	err     error
}

func call(ctx context.Context, model *inference.Model, signature string, inputs tensors, wanted ...string) outcome {
	outputs, err := model.CallFor(ctx, signature, inputs, wanted...)
	if err != nil {
		return outcome{err: err}
	}
	texts := map[string]string{}
	for name, output := range outputs {
		texts[name] = fmt.Sprintf("%v %s", output.Shape(), must(output.MarshalJSON()))
	}
	return outcome{outputs: texts}
}

func start(ctx context.Context, model *inference.Model, signature string, inputs tensors) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- call(ctx, model, signature, inputs) }()
	return done
}

func await(t *testing.T, model *inference.Model, running, waiting int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		stats := model.Stats()
		assert.Equal(t, []int{running, waiting}, []int{stats.Running, stats.Waiting})
	}, patience, poll)
}

// occupy starts some calls that run until release.
func occupy(t *testing.T, model *inference.Model, calls int) (release func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	for running := range calls {
		start(ctx, model, "spin", endless)
		await(t, model, running+1, 0)
	}
	return cancel
}

func requireCode(t *testing.T, code string, err error) {
	t.Helper()
	var failure *inference.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, code, failure.Code, failure.Message)
}
