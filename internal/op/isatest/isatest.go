// Package isatest runs a package's tests again on the instruction sets below the processor's best.
package isatest

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Rerun runs the tests that flags select, once for each instruction set. They must include mustPass, and must not
// include the calling test. The kernel library chooses its instruction set once, so each set needs a new process.
func Rerun(t *testing.T, mustPass string, flags ...string) {
	t.Helper()
	for _, isa := range []string{"baseline", "avx2"} {
		child := exec.Command(os.Args[0], append([]string{"-test.v"}, flags...)...)
		child.Env = append(os.Environ(), "OPBRIDGE_ISA="+isa)
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s: %s", isa, out)
		require.Contains(t, string(out), "--- PASS: "+mustPass)
	}
}
