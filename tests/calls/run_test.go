package calls

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func run(t *testing.T, signature string, flags ...string) harness.Result {
	return harness.Command(t, nil, append([]string{"run", modelDir, "--signature", signature}, flags...)...)
}

func TestRunTakesInlineJSON(t *testing.T) {
	tests := [][3]string{
		{"serving_default", "x=1.5", "y: float32[]\n3\n"},
		{"split", `["a=b c"]`, "words: ragged string[1, ?]\n" + `[["a=b","c"]]`},
		{"zeros", "shape=[1, 100000, 100000, 0]", "y: float32[1, 100000, 100000, 0]\n[]\n"},
	}
	if testing.Short() {
		tests = tests[1:2]
	}
	for _, test := range tests {
		require.Contains(t, run(t, test[0], "--input", test[1]).Stdout, test[2])
	}
	require.Contains(t, run(t, "text", "--input", "text=[hi]").Stderr, `input "text" from the command line: it is neither .npy nor JSON`)
}
