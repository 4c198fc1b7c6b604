// Package trial tests the checks on a library before it is loaded: that we find its dependencies as the
// dynamic linker does, and the trial in a child process. They are the same on every TensorFlow.
package trial

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// inspectHere has the command leave its verdicts in the cache of a fresh process, and returns its exit code.
func inspectHere(t *testing.T, path string, env ...string) int {
	return harness.Command(t, append(env, "XDG_CACHE_HOME="+os.Getenv("XDG_CACHE_HOME")), "inspect", path).Code
}

func TestAServiceThatTakesOverItsChildren(t *testing.T) {
	for name, takeOver := range map[string]func(){
		"ignoring SIGCHLD": func() { signal.Ignore(syscall.SIGCHLD) },
		"reaping": func() {
			go func() {
				for {
					_, _ = syscall.Wait4(-1, nil, 0, nil)
				}
			}()
		},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				dir := t.TempDir()
				harness.OpLibrary(t, dir+"/a.so", "-DON_LOAD=abort()")
				harness.OpLibrary(t, dir+"/b.so", "-DON_LOAD=_exit(0)")
				harness.OpLibrary(t, dir+"/c.so")
				takeOver()
				report := harness.MustLoad(t, dir)
				require.Equal(t, []abi.Code{abi.TrialFailed, abi.TrialFailed}, harness.Codes(report))
				require.Contains(t, report.Warnings[0].Message, "crashed the process (abort")
				require.Contains(t, report.Warnings[1].Message, "ended the process")
				require.EqualValues(t, 7, binding.Apply[float32](t, "TeamOp", 0))
			})
		})
	}
}

func TestAVerdictHoldsOnlyWhereItWasReached(t *testing.T) {
	harness.Fresh(t, func() {
		licence := t.TempDir() + "/licence"
		needsFile := harness.OpLibrary(t, t.TempDir()+"/a.so", fmt.Sprintf("-DON_LOAD=if (access(%q, F_OK)) abort()", licence))
		require.Equal(t, []abi.Code{abi.TrialFailed}, harness.Codes(harness.MustLoad(t, needsFile)))
		harness.Write(t, "", licence)
		require.Contains(t, harness.MustLoad(t, needsFile, loader.WithoutTrial()).Warnings[0].Message, "an earlier trial")
		require.Empty(t, harness.Codes(harness.MustLoad(t, needsFile)))

		// That one would now fail in a child, which is no fault of the next.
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

func TestADamagedVerdictCostsOnlyATrial(t *testing.T) {
	home := t.TempDir()
	library, env := harness.OpLibrary(t, t.TempDir()+"/op.so"), []string{"XDG_CACHE_HOME=" + home}
	want := harness.Command(t, env, "inspect", library)
	require.Contains(t, want.Stdout, "ops: TeamOp")
	files, _ := filepath.Glob(home + "/opbridge/trials/*/*/*.json")
	require.Len(t, files, 1)
	whole := harness.Read(t, files[0])
	for _, damaged := range [][]byte{
		whole[:len(whole)/2],
		bytes.Replace(whole, []byte(`"Defs":"`), []byte(`"Defs":"////`), 1),
		bytes.ReplaceAll(whole, []byte(`"Parts":[{`), []byte(`"Parts":[{}],"Lost":[{`)),
	} {
		require.NotEqual(t, whole, damaged)
		harness.Write(t, damaged, files[0])
		require.Equal(t, want.Stdout, harness.Command(t, env, "inspect", library).Stdout)
	}
}

func TestAnEarlierLibraryWhoseFileIsGone(t *testing.T) {
	harness.Fresh(t, func() {
		dir := t.TempDir()
		claim := func(path, op string) string {
			return harness.OpLibrary(t, path, append(harness.Needing(t, filepath.Dir(path), "libregistry.so", "int claims;"),
				"-DEXTRA=extern int claims;", `-DON_LOAD=if (claims++) abort()`, harness.Define("OP", op))...)
		}
		first := claim(dir+"/first.so", "First")
		leaning := harness.OpLibrary(t, t.TempDir()+"/leaning.so", harness.Define("OP", "Leaning"), "-Wl,--no-as-needed", dir+"/libregistry.so")
		require.Empty(t, harness.Codes(harness.MustLoad(t, first)))
		require.NoError(t, os.RemoveAll(dir))

		require.Empty(t, harness.Codes(harness.MustLoad(t, leaning)), "it links to what the process has")
		require.EqualValues(t, 7, binding.Apply[float32](t, "Leaning", 0))
		report := harness.MustLoad(t, claim(t.TempDir()+"/second.so", "Second"))
		require.Contains(t, report.Warnings[0].Message, "loads alone, but not after", "a clash with it is still found")
		report = harness.MustLoad(t, harness.OpLibrary(t, first, harness.Define("OP", "First"), "-DVALUE=8"))
		require.Contains(t, report.Warnings[0].Message, "has changed since this process loaded it")
	})
}
