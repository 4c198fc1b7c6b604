package deploy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func newestTensorFlow() string {
	tested := abi.TestedRuntimes()
	return tested[len(tested)-1].String()
}

func TestPythonOpensAddonsAndOptimizedModelsWithTheSameLibrary(t *testing.T) {
	args := []string{"testdata/run_fixtures.py", harness.Library(t)}
	outputs := [][2]string{{"transformer", "logits"}, {"beam_search", "beams"}, {"control_flow", "y"}, {"asset_table", "y"}}
	for _, output := range outputs {
		args = append(args, harness.Root(t, "tests/fixtures/"+output[0]))
	}
	// The first keeps its variables, and the others have theirs folded.
	for _, output := range [][2]string{{"fusion", "hf_bert"}, {"transformer", "logits"}, {"asset_table", "y"}, {"control_flow", "y"}, {"tf1_graph", "y"}} {
		fixture, name := harness.Root(t, "tests/fixtures", output[0]), "optimized_"+output[0]
		optimized := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.CopyFS(optimized, os.DirFS(fixture)))
		result := harness.Command(t, nil, "optimize", fixture+"/model", optimized+"/model", "--overwrite")
		require.Zero(t, result.Code, result)
		args, outputs = append(args, optimized), append(outputs, [2]string{name, output[1]})
	}

	stdout, _ := run(t, "", usersEnv(), python(t, "newest"), args...)
	require.Contains(t, stdout, "without the library: Op type not registered 'Addons>")
	for _, output := range outputs {
		require.Contains(t, stdout, output[0]+": "+output[1]+" is right on "+newestTensorFlow())
	}
}
