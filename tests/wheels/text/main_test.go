// Package text holds our tensorflow-text ops to the real ones. Both are in one
// process, on Google's newest wheel: the vendor's under their own names, and ours
// under others. `make wheels` runs it.
package text

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	textops "github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/internal/source/gokernel"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	_ = flag.Set("rapid.seed", "20190610")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "2")
	_ = os.Setenv("TF_ENABLE_ONEDNN_OPTS", "0")
	os.Exit(m.Run())
}

// testingT is a *testing.T, *testing.B or *rapid.T.
type testingT interface {
	require.TestingT
	Helper()
}

// script runs one of the repository's scripts, and returns the path that it prints.
func script(t testingT, name, argument string) string {
	cmd := exec.Command(filepath.Join("..", "..", "..", "scripts", name), argument)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err, name)
	return strings.TrimSpace(string(output))
}

// python returns the interpreter that has the newest TensorFlow and tensorflow-text.
func python(t testingT) string { return script(t, "python.sh", "newest") }

// openRuntime loads the newest TensorFlow, and returns the vendor's libraries for it.
func openRuntime(t testingT, prefix, python string) (rt *capi.TensorFlow, libraries []string) {
	rt, err := capi.OpenFile(filepath.Join(prefix, "lib", "libtensorflow.so.2"))
	require.NoError(t, err)
	libraries, err = filepath.Glob(filepath.Join(python, "../../lib/python*/site-packages/tensorflow_text/python/*/*.so"))
	require.NoError(t, err)
	require.NotEmpty(t, libraries)
	return rt, libraries
}

// ourName returns the name under which our kernel for an op is registered.
func ourName(op string) string { return "Ours>" + op }

var both struct {
	sync.Mutex
	rt *capi.TensorFlow
}

// runtimeWithBoth returns a runtime that has the vendor's ops and ours.
func runtimeWithBoth(t testingT) *capi.TensorFlow {
	both.Lock()
	defer both.Unlock()
	if both.rt == nil {
		rt, libraries := openRuntime(t, script(t, "runtime.sh", "default"), python(t))
		require.NoError(t, registerBoth(rt, libraries))
		both.rt = rt
	}
	return both.rt
}

func registerBoth(rt *capi.TensorFlow, libraries []string) error {
	// The C API refuses a node whose definition has no shape function, and the
	// vendor's has none. Of two definitions, TensorFlow keeps the first.
	shapeless := catalog.Lookup("ConstrainedSequence")
	err := rt.DefineOp(shapeless.Name(), shapeless.Def, shapeless.ShapeRule)
	for _, library := range libraries {
		err = errors.Join(err, rt.LoadLibrary(library))
	}
	for _, op := range textops.Family.Ops() {
		if op.NewKernel != nil {
			err = errors.Join(err, gokernel.Register(rt, ourName(op.Name()), op))
		}
	}
	return err
}
