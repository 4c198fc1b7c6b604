//go:build slow

package command

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestRunKeepsTheNULBytesAtTheEndOfAString(t *testing.T) {
	meta := graphtest.Parse(t, "x = Placeholder() dtype=string; y = Identity(x) T=string; signature serving_default(x) y")
	signature := meta.GetSignatureDef()["serving_default"]
	signature.Inputs["x"].Dtype, signature.Outputs["y"].Dtype = tfpb.DataType_DT_STRING, tfpb.DataType_DT_STRING
	signature.Inputs["x"].TensorShape = &tfpb.TensorShapeProto{UnknownRank: true}
	model := t.TempDir()
	harness.Write(t, harness.Marshal(t, &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{meta}}), model, modelfile.BinaryName)
	run := func(input string, flags ...string) harness.Result {
		return harness.Command(t, nil, append([]string{"run", model, "--input", input}, flags...)...)
	}
	// The first is a proto whose field 1 is 0.
	const texts = `["\b\u0000","\u0000\u0000\u0000","","a",{"b64":"/wA="}]`
	out := t.TempDir()
	result := run(texts, "--out", out)
	require.Contains(t, result.Stdout, "followed by their lengths", result)

	result = run(filepath.Join(out, "y.npy"))
	require.Equal(t, "y: string[5]\n"+texts+"\n", result.Stdout, result)
	result = run(texts, "--expect", out)
	require.Zero(t, result.Code, result)
	result = run(`["\b","\u0000\u0000\u0000","","a",{"b64":"/wA="}]`, "--expect", out)
	require.Contains(t, result.Stderr, `1 of 5 values differ; the first, number 0, is "\b" in place of "\b\x00"`, result)
}
