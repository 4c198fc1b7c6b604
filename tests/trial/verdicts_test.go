//go:build slow

package trial

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// inspectHere has the command leave its verdicts in the cache of a fresh process, and returns its exit code.
func inspectHere(t *testing.T, path string, env ...string) int {
	return harness.Command(t, append(env, "XDG_CACHE_HOME="+os.Getenv("XDG_CACHE_HOME")), "inspect", path).Code
}

func TestAVerdictHoldsOnlyWhereItWasReached(t *testing.T) {
	harness.Fresh(t, func() {
		licence := t.TempDir() + "/licence"
		needsFile := harness.OpLibrary(t, t.TempDir()+"/a.so", fmt.Sprintf("-DON_LOAD=if (access(%q, F_OK)) abort()", licence))
		require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(harness.MustLoad(t, needsFile)))
		harness.Write(t, "", licence)
		require.Contains(t, harness.MustLoad(t, needsFile, loader.WithoutTrial()).Warnings[0].Message, "an earlier trial")
		require.Empty(t, harness.Codes(harness.MustLoad(t, needsFile)))

		// The library that is loaded would now abort in a child, which must not count against the next one.
		require.NoError(t, os.Remove(licence))
		dir := t.TempDir()
		flags := harness.Needing(t, dir, "libcheck.so", `#include <stdlib.h>
			__attribute__((constructor)) static void check(void) { if (!getenv("TEAM_LICENCE")) abort(); }`)
		needsVariable := harness.OpLibrary(t, dir+"/b.so", append(flags, harness.Define("OP", "Licensed"))...)
		require.Zero(t, inspectHere(t, needsVariable, "TEAM_LICENCE=1"))
		require.Zero(t, inspectHere(t, needsVariable, "TEAM_LICENCE=1", "UNRELATED=1", "OPBRIDGE_TRIAL="+os.DevNull), "it needs no child")
		require.Equal(t, 1, inspectHere(t, needsVariable), "and does not abort")
		t.Setenv("TEAM_LICENCE", "1")
		require.Empty(t, harness.Codes(harness.MustLoad(t, needsVariable)))
	})
}

func TestAVerdictOwesNothingToItsBatch(t *testing.T) {
	t.Run("a hidden definition", func(t *testing.T) {
		harness.Fresh(t, func() {
			// Their kernels do not collide, so only the definitions show that they are duplicates.
			dir := t.TempDir()
			harness.OpLibrary(t, dir+"/a.so", "-DVALUE=1")
			second := harness.OpLibrary(t, dir+"/b.so", "-DNO_KERNEL", harness.Define("ATTR", "scale: float = 1"))
			require.Equal(t, 1, inspectHere(t, dir))

			harness.MustLoad(t, harness.OpLibrary(t, t.TempDir()+"/c.so"))
			require.Equal(t, []abi.Code{abi.DuplicateOp}, harness.Codes(harness.MustLoad(t, second)))
		})
	})
	t.Run("a pass thanks to another", func(t *testing.T) {
		harness.Fresh(t, func() {
			dir := t.TempDir()
			flags := append(harness.Needing(t, dir, "libstate.so", "int ready;"), "-DEXTRA=extern int ready;")
			harness.OpLibrary(t, dir+"/a.so", append(flags, "-DON_LOAD=ready = 1")...)
			second := harness.OpLibrary(t, dir+"/b.so", append(flags, harness.Define("OP", "Second"), "-DON_LOAD=if (!ready) abort()")...)
			require.Zero(t, inspectHere(t, dir))
			require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(harness.MustLoad(t, second)))
			require.Empty(t, harness.Codes(harness.MustLoad(t, dir)))
		})
	})
}
