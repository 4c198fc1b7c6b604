// Package trial tests the checks on a library before it is loaded: that we find its dependencies as the
// dynamic linker does, and the trial in a child process. They are the same on every TensorFlow.
package trial

import (
	"bytes"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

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

func TestADamagedVerdictCostsOnlyATrial(t *testing.T) {
	home := t.TempDir()
	library, env := harness.OpLibrary(t, t.TempDir()+"/op.so"), []string{"XDG_CACHE_HOME=" + home}
	want := harness.Command(t, env, "inspect", library)
	require.Contains(t, want.Stdout, "ops: TeamOp")
	files, _ := filepath.Glob(home + "/opbridge/trials/*/*/*.json")
	require.Len(t, files, 1)
	whole := harness.Read(t, files[0])
	damages := [][]byte{
		whole[:len(whole)/2],
		bytes.Replace(whole, []byte(`"Defs":"`), []byte(`"Defs":"////`), 1),
		bytes.ReplaceAll(whole, []byte(`"Parts":[{`), []byte(`"Parts":[{}],"Lost":[{`)),
	}
	if testing.Short() {
		damages = damages[:1]
	}
	for _, damaged := range damages {
		require.NotEqual(t, whole, damaged)
		harness.Write(t, damaged, files[0])
		require.Equal(t, want.Stdout, harness.Command(t, env, "inspect", library).Stdout)
	}
}
