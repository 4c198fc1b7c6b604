package wheels

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// checkInPython converts each case's model, and requires Python to get the expected results from it.
func checkInPython(t *testing.T, cases map[string][]string) {
	args, want := []string{"stock.py"}, []string{}
	for dir, ways := range cases {
		converted := t.TempDir()
		result := harness.Command(t, nil, "convert", filepath.Join(dir, "model"), converted)
		require.Zero(t, result.Code, result)
		outputs, _ := filepath.Glob(filepath.Join(dir, "expected/*.npy"))
		require.NotEmpty(t, outputs)
		for _, way := range ways {
			args = append(args, way, dir, converted)
			for _, output := range outputs {
				want = append(want, fmt.Sprint(way, " ", filepath.Base(dir), " ", strings.TrimSuffix(filepath.Base(output), ".npy")))
			}
		}
	}
	require.Subset(t, strings.Split(harness.Output(t, "", harness.Script(t, "python.sh", "newest"), args...), "\n"), want)
}

func TestConvertedModelsInStockPython(t *testing.T) {
	fixture := func(name string) string { return harness.Root(t, "tests/fixtures", name) }
	cases := map[string][]string{
		fixture("transformer"):  {"load", "xla", "tflite"},
		fixture("jit_compile"):  {"load"},
		fixture("beam_search"):  {"load"},
		fixture("control_flow"): {"load"},
		fixture("asset_table"):  {"load"},
		fixture("tf1_graph"):    {"load"},
		fixture("forest"):       {"load", "resaved"},
	}
	// The conformance cases, where they are at hand, have all the other ops.
	files, _ := filepath.Glob(harness.Root(t, "../shared/conformance/cases/*/case.json"))
	for _, file := range files {
		var spec struct {
			Ops   []string
			Error string
		}
		require.NoError(t, json.Unmarshal(harness.Read(t, file), &spec))
		if spec.Error == "" && !slices.Contains(spec.Ops, "Addons>ParseTime") && !slices.Contains(spec.Ops, "Addons>SkipGramGenerateCandidates") {
			cases[filepath.Dir(file)] = []string{"load"}
		}
	}
	checkInPython(t, cases)
}
