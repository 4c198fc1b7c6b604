//go:build slow

package versions

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestInstallAndBundlePassOnlyWhatLoads(t *testing.T) {
	requireLoadFails(t, "install", "--for")
	requireLoadFails(t, "bundle", t.TempDir(), "--for")
}

func TestInspectFailsAModelThatCrashesOrHasNoSignature(t *testing.T) {
	write := func(text string) string {
		model := &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t, text)}}
		return harness.Write(t, harness.Marshal(t, model), t.TempDir(), "saved_model.pb")
	}
	// This library's kernel aborts, and the model runs it as it loads.
	library := harness.OpLibrary(t, t.TempDir()+"/team.so", "-DVALUE=(abort(), 0)")
	crashing := write(graphtest.Serve + "y = Neg(x) T=float32; c = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{}}};" +
		`init = TeamOp(c) T=float32; v = VarHandleOp() dtype=float32 shape={shape{}}; set = AssignVariableOp(v, init) dtype=float32;` +
		`collection_def { key: "saved_model_main_op" value { node_list { value: "set" } } }`)
	for code, args := range map[abi.Code][]string{
		abi.LoadFailed:  {crashing, "--library", library},
		abi.NoSignature: {write("x = Placeholder() dtype=float32; y = Neg(x) T=float32")},
	} {
		result := harness.Command(t, nil, slices.Concat([]string{"inspect", "--json"}, args)...)
		require.Equal(t, 1, result.Code, result)
		var printed struct {
			OK       bool
			Problems []loader.Warning
		}
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed))
		require.False(t, printed.OK)
		require.Equal(t, code, printed.Problems[0].Code)
		require.Regexp(t, `crashed the process \(abort|no signature`, printed.Problems[0].Message)
	}
}
