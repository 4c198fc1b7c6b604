//go:build slow

package foreign

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestRunOutlivesABrokenLibrary(t *testing.T) {
	for _, name := range []string{"truncated", "aborting", "exiting"} {
		path := t.TempDir() + "/BROKEN.so"
		brokenLibraries[name].build(t, path)
		mish := harness.Load(t, "mish")
		result := mish.Run(t, nil, mish.Model, "--library", path)
		require.Contains(t, result.Stderr, "opbridge: warning: "+string(brokenLibraries[name].code))

		result = harness.Command(t, nil, "inspect", path)
		require.Equal(t, 1, result.Code, result)
		require.Equal(t, 1, strings.Count(result.Stderr, string(brokenLibraries[name].code)), result)
		require.NotContains(t, result.Stderr, "goroutine")
	}
}

func TestVerdictsAreRememberedByContent(t *testing.T) {
	harness.Fresh(t, func() {
		good, bad := harness.OpLibrary(t, t.TempDir()+"/good.so"), harness.OpLibrary(t, t.TempDir()+"/bad.so", "-DON_LOAD=exit(3)")
		noChild := loader.WithTrialCommand(t.TempDir() + "/absent")
		report := harness.MustLoad(t, good, noChild)
		require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(report))
		require.Contains(t, report.Warnings[0].Message, "could not be tried")

		cache := []string{"XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME")}
		result := harness.Command(t, cache, "inspect", good)
		require.Zero(t, result.Code, result)
		require.Contains(t, result.Stdout, "ops: TeamOp")
		require.Equal(t, 1, harness.Command(t, cache, "inspect", bad).Code)

		moved := func(path string) string { return harness.Write(t, harness.Read(t, path), t.TempDir(), "moved.so") }
		require.Contains(t, harness.MustLoad(t, moved(bad), loader.WithoutTrial()).Warnings[0].Message, "exit(3)")
		require.Empty(t, harness.Codes(harness.MustLoad(t, moved(good), noChild)))
		require.EqualValues(t, 7, binding.Apply[float32](t, "TeamOp", 0))

		harness.OpLibrary(t, bad, harness.Define("OP", "Repaired"))
		require.Empty(t, harness.Codes(harness.MustLoad(t, bad, loader.WithTrialCommand(harness.Env(t, "OPBRIDGE_TEST_CLI")))))
		require.EqualValues(t, 7, binding.Apply[float32](t, "Repaired", 0))
	})
}
