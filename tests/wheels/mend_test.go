package wheels

import (
	"encoding/json"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// TestMendedModelsAnswerAsPythonDoes loads what each TensorFlow saves in ways that only Python can run unaided.
func TestMendedModelsAnswerAsPythonDoes(t *testing.T) {
	saved := saveWithEach(t, "mend_models", "2.8", "2.15", "export", "newest")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, dir := range saved {
		model, calls := filepath.Join(dir, "model"), filepath.Join(dir, "calls.json")
		t.Run(name, func(t *testing.T) { replay(t, model, calls) })
		t.Run(name+"/optimized", func(t *testing.T) { replay(t, optimized(t, model), calls) })
	}
}

// saveWithEach runs a script on each of some Pythons, and returns the folders of the models by name.
func saveWithEach(t *testing.T, script string, pythons ...string) map[string]string {
	root, saved := t.TempDir(), map[string]string{}
	require.True(t, t.Run("save", func(t *testing.T) {
		for _, python := range pythons {
			t.Run(python, func(t *testing.T) {
				t.Parallel()
				// The tests' runtime is on the path, where it would take the place of Python's own.
				harness.Output(t, harness.Root(t), "env", "-u", "LD_LIBRARY_PATH",
					harness.Script(t, "python.sh", python), "-B", "-m", "tests.wheels."+script, filepath.Join(root, python))
			})
		}
	}))
	for _, python := range pythons {
		files, _ := filepath.Glob(filepath.Join(root, python, "*/calls.json"))
		require.Greater(t, len(files), 10)
		for _, file := range files {
			saved[python+"/"+filepath.Base(filepath.Dir(file))] = filepath.Dir(file)
		}
	}
	return saved
}

// replay makes the calls that Python recorded, and requires its answers, and that they cover the signatures.
func replay(t *testing.T, dir, record string) {
	var calls []struct {
		Signature string
		Inputs    map[string]json.RawMessage
		Outputs   map[string]any
	}
	require.NoError(t, json.Unmarshal(harness.Read(t, record), &calls))
	model, err := inference.Load(t.Context(), dir, nil)
	require.NoError(t, err)
	defer model.Close()

	signatures, called := model.Info().Signatures, map[string]bool{}
	for i, call := range calls {
		called[call.Signature] = true
		require.Contains(t, signatures, call.Signature)
		inputs := map[string]inference.Tensor{}
		for name, value := range call.Inputs {
			require.Contains(t, signatures[call.Signature].Inputs, name, call.Signature)
			inputs[name], err = inference.Parse(value, signatures[call.Signature].Inputs[name])
			require.NoError(t, err, "%s: %s", call.Signature, name)
		}
		outputs, err := model.Call(t.Context(), call.Signature, inputs)
		require.NoError(t, err, call.Signature)
		text, err := json.Marshal(outputs)
		require.NoError(t, err)
		got := map[string]any{}
		require.NoError(t, json.Unmarshal(text, &got))
		assert.True(t, near(got, call.Outputs), "call %d, of %s, gives %v, want %v", i, call.Signature, got, call.Outputs)
	}
	assert.Equal(t, slices.Sorted(maps.Keys(called)), slices.Sorted(maps.Keys(signatures)))
}

// near compares values from JSON, allowing for float32's rounding.
func near(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		return ok && maps.EqualFunc(got, want, near)
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(got, want, near)
	case float64:
		got, ok := got.(float64)
		return ok && math.Abs(got-want) <= 1e-5*(1+math.Abs(want))
	}
	return got == want
}
