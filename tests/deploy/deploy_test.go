// Package deploy_test uses opbridge from outside its repository: packed, installed,
// imported by another module, in TensorFlow's workers and in Python. `make deploy` runs it.
package deploy_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const module = "github.com/opbridge-go/opbridge"

// usersEnv is the environment without what the test scripts put in it, plus more.
func usersEnv(more ...string) []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "OPBRIDGE_") && !strings.HasPrefix(entry, "CGO_") &&
			!strings.HasPrefix(entry, "LD_LIBRARY_PATH=") {
			env = append(env, entry)
		}
	}
	return append(env, more...)
}

// run requires a command to succeed.
func run(t *testing.T, dir string, env []string, name string, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &out, &errs
	err := cmd.Run()
	require.NoError(t, err, "%s\n%s%s", cmd, &out, &errs)
	return strings.TrimSpace(out.String()), errs.String()
}

// python returns the interpreter of one of scripts/python.sh's environments.
func python(t *testing.T, name string) string {
	path, _ := run(t, "", usersEnv(), harness.Root(t, "scripts/python.sh"), name)
	return path
}
