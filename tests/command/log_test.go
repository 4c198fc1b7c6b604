package command

import (
	"bufio"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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

func TestCommandsPrintNoneOfTensorFlowsLog(t *testing.T) {
	mish := harness.Load(t, "mish")
	for _, args := range [][]string{
		append([]string{"run", mish.Model}, mish.InputFlags()...),
		{"inspect", mish.Model},
		{"doctor"},
		{"convert", mish.Model, filepath.Join(t.TempDir(), "converted")},
		{"optimize", mish.Model, filepath.Join(t.TempDir(), "optimized")},
	} {
		t.Run(args[0], func(t *testing.T) {
			result := harness.Command(t, atLogLevel(""), args...)
			require.Zero(t, result.Code, result)
			require.NotRegexp(t, tensorFlowsLog, result.Stderr)
		})
	}
}

func TestServePrintsNoneOfTensorFlowsLog(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	cmd := harness.CommandToStart(t, "serve", harness.Load(t, "mish").Model, "--port=0", "--rest_api_port=0", "--grpc_socket_path="+socket)
	cmd.Env = append(cmd.Env, atLogLevel("")...)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var printed []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		printed = append(printed, lines.Text())
		if strings.Contains(lines.Text(), "opbridge: listening") {
			require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		}
	}
	require.NoError(t, cmd.Wait(), printed)
	require.NotRegexp(t, tensorFlowsLog, strings.Join(printed, "\n"))
}

func TestTensorFlowsLogIsThereOnRequest(t *testing.T) {
	mish := harness.Load(t, "mish")
	result := harness.Command(t, atLogLevel("0"), slices.Concat([]string{"run", mish.Model}, mish.InputFlags())...)
	require.Regexp(t, tensorFlowsLog, result.Stderr, result)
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
