//go:build slow

package prepare

import (
	"encoding/json"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestInspectGatesADeployment(t *testing.T) {
	fixture := harness.Load(t, "control_flow")
	result := harness.Command(t, nil, "inspect", fixture.Model)
	require.Zero(t, result.Code, result)
	require.Contains(t, result.Stdout, "input  x: float32[?, 3]")
	require.Regexp(t, `Op Addons>Mish ×\d+: native `, result.Stdout)

	// An escape sequence in an op's name must not reach the terminal.
	result = harness.Command(t, nil, "inspect", fixture.WithOps(t, "Addons>Mish", "Red\x1b[31m"))
	require.Equal(t, 1, result.Code, result)
	require.NotContains(t, result.Stdout+result.Stderr, "\x1b")

	result = harness.Command(t, nil, "inspect", "--json", fixture.WithOps(t, "Addons>Mish", "SimpleMLInferenceOp"))
	require.Equal(t, 1, result.Code, result)
	var printed struct {
		OK       bool
		Ops      map[string]int
		Problems []loader.Warning
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed))
	require.False(t, printed.OK)
	require.Positive(t, printed.Ops["Addons>Gelu"])
	require.Regexp(t, "from (tensorflow-decision-forests|ydf-tf)", printed.Problems[0].Message, "which of them depends on the runtime")

	frozen := harness.Marshal(t, harness.ReadModel(t, fixture.Model).GetMetaGraphs()[0].GetGraphDef())
	result = harness.Command(t, nil, "inspect", harness.Write(t, frozen, t.TempDir(), "frozen.pb"))
	require.Zero(t, result.Code, result)
	require.Contains(t, result.Stdout, "Op Addons>Gelu")
}

func TestRunTakesAModelAsUsersGiveIt(t *testing.T) {
	assets, text := harness.Load(t, "asset_table"), harness.Load(t, "tf1_graph")
	serving := t.TempDir() + "/modèle [en] prod*"
	harness.Load(t, "mish").Copy(t, serving, "9")
	assets.Copy(t, serving, "10")
	require.NoError(t, os.Mkdir(serving+"/11", 0o755))

	assets.Run(t, nil, serving+"/")
	assets.Run(t, nil, serving+"/10/saved_model.pb", "--mode", "fallback")
	text.Run(t, nil, text.Model+"/saved_model.pbtxt")
}

func TestJITCompileRunsUnconverted(t *testing.T) {
	fixture := harness.Load(t, "jit_compile")
	fixture.Run(t, nil, fixture.Model)
	fixture.Run(t, nil, fixture.Model, "--mode", "fallback")
}

func TestProcessesShareOneCopy(t *testing.T) {
	source, input, home := harness.WriteModel(t, pinnedModel(3)), harness.Write(t, "2", t.TempDir(), "x.json"), t.TempDir()
	results := make([]harness.Result, 4)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() {
			results[i] = harness.Command(t, []string{"XDG_CACHE_HOME=" + home}, "run", source, "--input", input)
		})
	}
	group.Wait()
	for _, result := range results {
		require.Equal(t, "y: float32[]\n6\n", result.Stdout, result)
	}
	require.Len(t, copiesIn(t, home), 1)

	temporary := t.TempDir()
	result := harness.Command(t, []string{"HOME=", "XDG_CACHE_HOME=", "TMPDIR=" + temporary}, "inspect", source)
	require.Contains(t, result.Stdout, "The rewritten copy is in "+temporary, result)
}

func TestInstallRefusesATensorFlowThatCannotRunAModule(t *testing.T) {
	for _, test := range []struct{ request, module, cause string }{
		{"tensorflow==2.19.1", "new", "need TensorFlow 2.20 or later"},
		{"tensorflow", "old_lapack", "lapack_spotrf"},
	} {
		result := harness.Command(t, []string{"PIP_NO_INDEX=1"}, "install", test.request, "--for", moduleModel(t, test.module, 0))
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, test.cause)
	}
}
