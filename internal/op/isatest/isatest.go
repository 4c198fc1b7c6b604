// Package isatest runs an op family's tests again, on the instruction sets below the processor's best.
package isatest

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

const nativeOnly = "OPBRIDGE_TEST_NATIVE_ONLY"

// NativeOnly reports whether this run is for another build of the native kernels: for another instruction set or
// processor, or with a sanitizer. The tests then leave out the compositions, which would give the same results again.
func NativeOnly() bool { return os.Getenv(nativeOnly) != "" }

// Rerun runs all the package's tests on each lower instruction set. The library chooses its set once, so each
// needs a process.
func Rerun(t *testing.T) {
	t.Helper()
	if os.Getenv("OPBRIDGE_ISA") != "" {
		return // this is such a process
	}
	for _, isa := range []string{"baseline", "avx2"} {
		child := exec.Command(os.Args[0], "-test.v", fmt.Sprint("-test.short=", testing.Short()))
		child.Env = append(os.Environ(), "OPBRIDGE_ISA="+isa, nativeOnly+"=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s: %s", isa, out)
		require.Contains(t, string(out), "--- PASS: "+t.Name())
	}
}
