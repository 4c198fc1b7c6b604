package command

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// tensorFlowsLog matches a line in Abseil's form or in TensorFlow's older one, and Abseil's opening notice.
const tensorFlowsLog = `(?m)^[IWE]\d{4} |^\d{4}-\d\d-\d\d [\d:.]+: [IWE] |InitializeLog`

// atLogLevel turns oneDNN on, so that TensorFlow has its notice to print on any CPU. The level "" is the command's default.
func atLogLevel(level string) []string {
	return []string{"TF_CPP_MIN_LOG_LEVEL=" + level, "TF_ENABLE_ONEDNN_OPTS=1"}
}

func TestRunPrintsNoneOfTensorFlowsLog(t *testing.T) {
	mish := harness.Load(t, "mish")
	require.NotRegexp(t, tensorFlowsLog, mish.Run(t, atLogLevel(""), mish.Model).Stderr)
}

func TestARuntimeThatAbortsAsItLoadsKeepsItsLastWords(t *testing.T) {
	const source = `#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void start(void) {
  fputs("I0000 a note\n", stderr);
  fputs("E0000 an error\n", stderr);
  fputs("Error in other words\n", stderr);
  fputs("F0000 the last words\n", stderr);
  abort();
}
`
	prefix := t.TempDir()
	harness.Compile(t, filepath.Join(prefix, "lib", "libtensorflow.so.2"), source)
	for level, want := range map[string]string{"": "", "2": "E0000 an error\n", "0": "I0000 a note\nE0000 an error\n"} {
		result := harness.Command(t, append(atLogLevel(level), "OPBRIDGE_TF="+prefix), "doctor")
		require.Regexp(t, "^"+want+"Error in other words\nF0000 the last words\n", result.Stderr, "at level %q", level)
	}
}
