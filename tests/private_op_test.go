package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestThePrivateOpExample(t *testing.T) {
	program, model, out := t.TempDir()+"/privateop", harness.Root(t, "examples/privateop/model"), t.TempDir()
	harness.Output(t, harness.Root(t), "go", "build", "-o", program, "./examples/privateop")
	// An op with a single implementation serves in every mode, without a warning.
	result := harness.Run(t, []string{"OPBRIDGE_MODE=native"}, program, model, out)
	require.Equal(t, "on the fallback: [0.375 5]\nreplaced: map[Team>HalveToLimit:1]\n", result.Stdout, result)
	require.NotContains(t, result.Stderr, "opbridge")

	run := func(input string) harness.Result {
		return harness.Command(t, nil, "run", out, "--mode", "none", "--input", harness.Write(t, input, t.TempDir(), "x.json"))
	}
	require.Equal(t, "y: float32[2]\n[0.375,5]\n", run("[3, 40]").Stdout)
	require.Contains(t, run("[[3, 40]]").Stderr, "[x must be a vector, but has shape] [1 2]")
}
