package prepare

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// callerOf loads a fixture, and returns a function that calls it with inputs and outputs in JSON.
func callerOf(t *testing.T, dir string) func(signature, inputs string) string {
	model, err := inference.Load(t.Context(), dir, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return func(signature, text string) string {
		var values map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(text), &values))
		inputs := map[string]inference.Tensor{}
		for name, value := range values {
			inputs[name], err = inference.Parse(value, model.Info().Signatures[signature].Inputs[name])
			require.NoError(t, err)
		}
		outputs, err := model.Call(t.Context(), signature, inputs)
		require.NoError(t, err)
		result, err := json.Marshal(outputs)
		require.NoError(t, err)
		return string(result)
	}
}

func TestWhatOnlyPythonRanIsRewritten(t *testing.T) {
	for name, reason := range map[string]string{"keras3": "Keras 3", "no_signature": "saved without any", "tf1_no_main_op": "collections"} {
		t.Run(name, func(t *testing.T) {
			fixture := harness.Load(t, name)
			prepared, err := savedmodel.Prepare(t.Context(), fixture.Model)
			if version, _ := abi.ParseVersion(tf.Version()); name == "keras3" && version.Compare(abi.Version{Major: 2, Minor: 13}) < 0 {
				require.ErrorContains(t, err, "this model needs a newer TF")
				return
			}
			require.NoError(t, err)
			defer prepared.Close()
			require.Len(t, prepared.Report.Rewrites, 1)
			require.Contains(t, prepared.Report.Rewrites[0].Reason, reason)

			viaBinding, err := fixtures.Read(fixture.Dir)
			require.NoError(t, err)
			_, err = viaBinding.CheckOnce(prepared.Dir)
			require.NoError(t, err)

			model, err := inference.Load(t.Context(), fixture.Model, nil)
			require.NoError(t, err)
			defer model.Close()
			require.NoError(t, fixture.Call(t.Context(), model))
		})
	}
}

func TestSavedFunctionsBecomeSignatures(t *testing.T) {
	dir := harness.Load(t, "no_signature").Model
	opened, err := savedmodel.Open(dir)
	require.NoError(t, err)
	defer opened.Close()
	require.Equal(t, []string{"rescale", "serving_default", "serving_default_1", "tokenizer.count", "tokenizer.tokenize"},
		slices.Sorted(maps.Keys(opened.Signatures)))

	call := callerOf(t, dir)
	require.JSONEq(t, `{"output_0": [[2, 3], [], [0]]}`, call("tokenizer.tokenize", `{"text": ["café au", "", "apple"]}`))
	require.JSONEq(t, `{"count": [14, 0]}`, call("tokenizer.count", `{"words": [["apple", "pie", "apple"], []]}`))

	const x = `{"x": [[1, 2, 3]]}`
	require.JSONEq(t, `{"output_0": [[103, 106, 109]]}`, call("serving_default_1", x), "the trace for training")
	call("rescale", `{"scale": 10}`)
	require.JSONEq(t, `{"output_0": [[10, 20, 30]]}`, call("serving_default", x))
	call("rescale", `{}`)
	require.JSONEq(t, `{"output_0": [[1, 2, 3]]}`, call("serving_default", x))
}

func TestASignatureWithNoOutputsRuns(t *testing.T) {
	call := callerOf(t, harness.Load(t, "counter").Model)
	const two = `{"x": [2]}`
	require.JSONEq(t, `{"total": [2]}`, call("add", two))
	call("reset", `{}`)
	require.JSONEq(t, `{"total": [2]}`, call("add", two))
	call("put", `{"x": [5]}`)
	require.JSONEq(t, `{"total": [7]}`, call("add", two))
}

func TestAComplexDefault(t *testing.T) {
	call := callerOf(t, harness.Root(t, "tests/fixtures/complex_default/model"))
	require.JSONEq(t, `{"y": [[7, 10, 13]]}`, call("serving_default", `{"x": [[1, 2, 3]]}`))
	require.JSONEq(t, `{"y": [[3, 4, 5]]}`, call("serving_default", `{"x": [[1, 2, 3]], "z": [1, 2]}`))
}

func TestOnlyAModelWithStateNeedsItsCheckpoint(t *testing.T) {
	withoutCheckpoint := func(name string) string {
		dir := filepath.Join(t.TempDir(), "model")
		require.NoError(t, os.CopyFS(dir, os.DirFS(harness.Root(t, "tests/fixtures", name, "model"))))
		require.NoError(t, os.RemoveAll(filepath.Join(dir, "variables")))
		return dir
	}
	whole := harness.Load(t, "mutable_table").Model
	require.JSONEq(t, `{"ids": [1, 3]}`, callerOf(t, whole)("serving_default", `{"words": ["bridge", "road"]}`))
	for _, name := range []string{"mutable_table", "counter", "no_signature"} {
		_, err := savedmodel.Prepare(t.Context(), withoutCheckpoint(name))
		require.ErrorContains(t, err, "variables", name)
	}
	require.JSONEq(t, `{"y": [[7, 10, 13]]}`, callerOf(t, withoutCheckpoint("complex_default"))("serving_default", `{"x": [[1, 2, 3]]}`))
}

func TestWhatCannotBeMendedIsRefused(t *testing.T) {
	edited := func(name string, edit func(*tfpb.MetaGraphDef)) error {
		dir := harness.Load(t, name).Edit(t, func(model *tfpb.SavedModel) { edit(model.GetMetaGraphs()[0]) })
		_, err := savedmodel.Prepare(t.Context(), dir)
		return err
	}
	require.ErrorContains(t, edited("counter", func(meta *tfpb.MetaGraphDef) {
		meta.SaverDef = nil
		delete(meta.GetSignatureDef(), "reset")
		delete(meta.GetSignatureDef(), "put")
	}), "total")
	require.ErrorContains(t, edited("tf1_no_main_op", func(meta *tfpb.MetaGraphDef) {
		delete(meta.GetCollectionDef(), "table_initializer")
	}), "hash_table")
	require.ErrorContains(t, edited("no_signature", func(meta *tfpb.MetaGraphDef) {
		meta.GetObjectGraphDef().GetNodes()[0].Children = nil
	}), "signature")
}
