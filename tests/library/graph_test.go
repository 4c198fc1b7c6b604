// Package library_test checks a built kernel library, $OPBRIDGE_TEST_LIBRARY, without the loader.
package library_test

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	_ "github.com/opbridge-go/opbridge/ops"
)

func load(t *testing.T, path string) {
	_, err := tf.LoadLibrary(path)
	require.NoError(t, err)
}

// bind makes function call one of the library's exports.
func bind(t *testing.T, function any, name string) {
	library, err := purego.Dlopen(libraryPath(t), purego.RTLD_NOW|purego.RTLD_LOCAL)
	require.NoError(t, err)
	purego.RegisterLibFunc(function, library, name)
}

// inFreshProcess reports whether this is the test's own process. If not, it runs the test in one.
func inFreshProcess(t *testing.T, env ...string) bool {
	if os.Getenv("LIBRARY_TEST_CHILD") == t.Name() {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), env...), "LIBRARY_TEST_CHILD="+t.Name())
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

func newSession(t *testing.T, scope *op.Scope) *tf.Session {
	graph, err := scope.Finalize()
	require.NoError(t, err)
	session, err := tf.NewSession(graph, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// run feeds an op through placeholders of unknown shape, so that only its kernel checks them.
func run(t *testing.T, name string, attrs map[string]any, inputs ...any) (any, error) {
	scope := op.NewScope()
	spec := tf.OpSpec{Type: name, Name: "op", Attrs: attrs}
	feeds := map[tf.Output]*tf.Tensor{}
	for _, input := range inputs {
		tensor, isTensor := input.(*tf.Tensor)
		if !isTensor {
			var err error
			tensor, err = tf.NewTensor(input)
			require.NoError(t, err)
		}
		placeholder := op.Placeholder(scope.SubScope("input"), tensor.DataType())
		spec.Input, feeds[placeholder] = append(spec.Input, placeholder), tensor
	}
	node := scope.AddOperation(spec)
	results, err := newSession(t, scope).Run(feeds, []tf.Output{node.Output(0)}, nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(results)
	return results[0].Value(), nil
}

func mustRun(t *testing.T, name string, attrs map[string]any, inputs ...any) any {
	result, err := run(t, name, attrs, inputs...)
	require.NoError(t, err, name)
	return result
}

func libraryPath(t *testing.T) string {
	path := os.Getenv("OPBRIDGE_TEST_LIBRARY")
	require.NotEmpty(t, path, "run this with `make test`")
	return path
}

func nativeOps() (native []*catalog.Op) {
	for _, op := range catalog.All() {
		if op.Native {
			native = append(native, op)
		}
	}
	return native
}
