// Package binding does what a Go service does with graft, a real TensorFlow binding.
// It is apart from package harness, which needs no cgo.
package binding

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"

	"github.com/opbridge-go/opbridge/tests/fixtures"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// Serve loads a fixture with the binding's own call, and requires right answers for concurrent callers.
func Serve(t *testing.T, name string, callers int, options *tf.SessionOptions) {
	t.Helper()
	fixture, err := fixtures.Read(harness.Root(t, "tests/fixtures", name))
	require.NoError(t, err)
	model, err := tf.LoadSavedModel(fixture.Model, []string{"serve"}, options)
	require.NoError(t, err)
	failures := make([]error, callers)
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			for call := 0; call < 2 && failures[i] == nil; call++ {
				_, failures[i] = fixture.Check(model)
			}
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(append(failures, model.Session.Close())...))
}

// Evaluate runs what build adds to a new graph.
func Evaluate(build func(*op.Scope) tf.Output) (any, error) {
	scope := op.NewScope()
	result := build(scope)
	graph, err := scope.Finalize()
	if err != nil {
		return nil, err
	}
	session, err := tf.NewSession(graph, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	results, err := session.Run(nil, []tf.Output{result}, nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(results)
	return results[0].Value(), nil
}

// Apply returns an op's result for one number.
func Apply[N float32 | float64](t *testing.T, opType string, x N) N {
	t.Helper()
	value, err := Evaluate(func(scope *op.Scope) tf.Output {
		node := scope.AddOperation(tf.OpSpec{Type: opType, Name: "op", Input: []tf.Input{op.Const(scope, x)}})
		require.NoError(t, scope.Err())
		return node.Output(0)
	})
	require.NoError(t, err)
	return value.(N)
}

// RequireMishIsOurs fails if a test library, whose ops all give 7, serves Addons>Mish.
func RequireMishIsOurs(t *testing.T) {
	t.Helper()
	require.InDelta(t, harness.MishOfOne, Apply[float32](t, "Addons>Mish", 1), 1e-6)
}

// CallModel loads a model as a service would, feeds its node x some times, and returns what a node gave each time.
func CallModel(dir, node string, x any, times int) (results []any, err error) {
	loaded, err := tf.LoadSavedModel(dir, []string{"serve"}, nil)
	if err != nil {
		return nil, err
	}
	defer loaded.Session.Close()
	input, err := tf.NewTensor(x)
	if err != nil {
		return nil, err
	}
	feeds := map[tf.Output]*tf.Tensor{loaded.Graph.Operation("x").Output(0): input}
	for range times {
		outputs, err := loaded.Session.Run(feeds, []tf.Output{loaded.Graph.Operation(node).Output(0)}, nil)
		if err != nil {
			return nil, err
		}
		results = append(results, outputs[0].Value())
		runtime.KeepAlive(outputs)
	}
	return results, nil
}

// AnswerOf returns a model's y for an x.
func AnswerOf(t *testing.T, dir string, x any) any {
	t.Helper()
	results, err := CallModel(dir, "y", x, 1)
	require.NoError(t, err)
	return results[0]
}
