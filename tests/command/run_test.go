// Package command tests what the command reads, writes and prints.
package command

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestRunPrintsOutputs(t *testing.T) {
	model := harness.Load(t, "mish").Model
	result := harness.Command(t, nil, "run", model, "--input", "x="+harness.NPYOf(t, tfpb.DataType_DT_DOUBLE, "[[0, 100, -Infinity]]"))
	require.Regexp(t, `^y: float32\[1, 3\]\n\[\[0,100,-?0\]\]\n$`, result.Stdout, result)

	input := harness.Write(t, "\ufeff[[1, NaN, 1e2]]\r\n", t.TempDir(), "x.json")
	result = harness.Command(t, []string{"OPBRIDGE_LIBRARY_PATH="}, "run", model, "--input", input, "--json")
	var printed struct {
		Outputs map[string]struct{ Values [][]any }
	}
	// The command's own folder has no library, and its cache is empty.
	require.Contains(t, result.Stderr, "opbridge: warning: library_not_found", result)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed), result)
	require.InDelta(t, harness.MishOfOne, printed.Outputs["y"].Values[0][0], 1e-6)
	require.Equal(t, []any{"NaN", 100.0}, printed.Outputs["y"].Values[0][1:])
}

func TestRunShowsTheSignatureForAWrongInput(t *testing.T) {
	model, good := harness.Load(t, "mish").Model, harness.NPYOf(t, tfpb.DataType_DT_FLOAT, "[[1, 2, 3]]")
	for input, cause := range map[string]string{
		"features=" + good: `the model has no input "features"`,
		"x=" + harness.NPYOf(t, tfpb.DataType_DT_FLOAT, "[1, 2, 3]"):   "its shape is [3], which does not fit [?, 3]",
		"x=" + harness.NPYOf(t, tfpb.DataType_DT_INT64, "[[1, 2, 3]]"): "its type is int64, not float32",
		"x=" + good + ".absent": "no such file",
	} {
		// Without TensorFlow: the mistake is found before it is loaded.
		result := harness.Command(t, []string{"OPBRIDGE_TF=/nowhere"}, "run", model, "--input", input)
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, cause)
		require.Contains(t, result.Stderr, "input  x: float32[?, 3]")
	}
}

func TestRunFailures(t *testing.T) {
	mish := harness.Load(t, "mish")
	for _, test := range []struct {
		env, flags []string
		code       int
		cause      string
	}{
		{nil, []string{"--mode", "none"}, 1, "Op type not registered 'Addons>Mish'"},
		{nil, []string{"--signature", "predict"}, 1, "give --signature with one of serving_default"},
		{nil, []string{"--tags", "train"}, 1, "no graph with the tags {train}: give one of its tag sets, {serve}"},
		{[]string{"OPBRIDGE_LIBRARY_PATH="}, []string{"--mode", "native"}, 1, "library_not_found"},
		{[]string{"OPBRIDGE_TF=/nowhere"}, nil, 1, "OPBRIDGE_TF"},
		{nil, []string{"--mode", "fast"}, 2, "use one of auto, native, fallback, none"},
		{nil, mish.InputFlags(), 2, "give each input once"},
		{nil, []string{"extra"}, 2, "accepts 1 arg"},
	} {
		result := harness.Command(t, test.env, append(append([]string{"run", mish.Model}, mish.InputFlags()...), test.flags...)...)
		require.Equal(t, test.code, result.Code, result)
		require.Contains(t, result.Stderr, test.cause)
		require.Empty(t, result.Stdout)
	}
}

func TestRunKeepsOutputsInTheirFolder(t *testing.T) {
	fixture := harness.Load(t, "asset_table")
	model := fixture.Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		signature := meta.GetSignatureDef()["serving_default"]
		words := signature.GetInputs()["words"]
		meta.GraphDef.Node = append(meta.GraphDef.Node, &tfpb.NodeDef{
			Name: "echo", Op: "Identity", Input: []string{words.GetName()},
			Attr: map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(words.GetDtype())},
		})
		signature.Outputs = map[string]*tfpb.TensorInfo{"../echo": {Encoding: &tfpb.TensorInfo_Name{Name: "echo:0"}, Dtype: words.GetDtype()}, "fed": words}
	})
	long, out := "a string too long to be stored inline, in é", t.TempDir()
	words := harness.Write(t, `["`+long+`", ""]`, t.TempDir(), "words.json")
	result := harness.Command(t, nil, "run", model, "--input", words, "--out", out+"/new")
	require.Zero(t, result.Code, result)
	entries, _ := os.ReadDir(out)
	require.Len(t, entries, 1)
	require.Equal(t, harness.Read(t, out, "new/fed.npy"), harness.Read(t, out, "new/..%2Fecho.npy"))
	echo, err := tensorfile.Decode(harness.Read(t, out, "new/..%2Fecho.npy"), tfpb.DataType_DT_STRING)
	require.NoError(t, err)
	require.Equal(t, tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{2}, Strings: []string{long, ""}}, echo)
}
