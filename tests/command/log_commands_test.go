//go:build slow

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

func TestOtherCommandsPrintNoneOfTensorFlowsLog(t *testing.T) {
	mish := harness.Load(t, "mish")
	for _, args := range [][]string{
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
