// Package harness serves the end-to-end tests: fresh processes, libraries built
// from source, the fixture models, and the command.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const childVariable = "OPBRIDGE_TEST_CHILD"

// Env returns a setting that `make test` makes.
func Env(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv(name)
	require.NotEmpty(t, value, "%s is not set: run the tests with `make test`", name)
	return value
}

// Library returns the built kernel library.
func Library(t testing.TB) string { return Env(t, "OPBRIDGE_TEST_LIBRARY") }

// Root returns a path in the repository.
func Root(t testing.TB, path ...string) string {
	return filepath.Join(append([]string{filepath.Dir(Env(t, "OPBRIDGE_TEST_CLI"))}, path...)...)
}

// bareMachine returns the environment of a user with an empty cache and no settings, plus env.
func bareMachine(t testing.TB, env []string) []string {
	return append(append(os.Environ(), "XDG_CACHE_HOME="+t.TempDir(), "TF_CPP_MIN_LOG_LEVEL=2", "OPBRIDGE_MODE=",
		"TF_ADDONS_PY_OPS=", "OPBRIDGE_LIBRARY_PATH=", "OPBRIDGE_TRIAL=", "OPBRIDGE_TRIAL_TIMEOUT="), env...)
}

// RunWithEmptyCache is for a TestMain. It keeps the tests' own process out of the user's cache.
func RunWithEmptyCache(m *testing.M) {
	home, err := os.MkdirTemp("", "cache")
	if err := errors.Join(err, os.Setenv("XDG_CACHE_HOME", home)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

// Fresh runs body in a process of its own, since nothing that is registered
// with TensorFlow can be taken back. That process runs the test from its start,
// so Fresh must be the test's last call. Each env returns a NAME=VALUE for it, and is called in the parent only.
func Fresh(t *testing.T, body func(), env ...func() string) {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		body()
		return
	}
	var pattern, settings []string
	for part := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(part)+"$")
	}
	for _, setting := range env {
		settings = append(settings, setting())
	}
	executable, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), executable, "-test.v", "-test.timeout=3m", fmt.Sprint("-test.short=", testing.Short()),
		"-test.run="+strings.Join(pattern, "/"))
	cmd.Env = append(bareMachine(t, settings), childVariable+"="+t.Name())
	output, err := cmd.CombinedOutput()
	// A library's exit(0) must not pass for success.
	if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name()+" ")) {
		t.Fatalf("the test's process failed (%v):\n%s", err, output)
	}
}

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr) }

// Run runs a program as a user with an empty cache and the given settings.
func Run(t testing.TB, env []string, program string, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = bareMachine(t, env), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Command runs opbridge, with the built library on its path.
func Command(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	env = append([]string{"OPBRIDGE_LIBRARY_PATH=" + filepath.Dir(Library(t))}, env...)
	return Run(t, env, Env(t, "OPBRIDGE_TEST_CLI"), args...)
}

// CommandToStart is Command, for the caller to start.
func CommandToStart(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(Env(t, "OPBRIDGE_TEST_CLI"), args...)
	cmd.Env = bareMachine(t, []string{"OPBRIDGE_LIBRARY_PATH=" + filepath.Dir(Library(t))})
	return cmd
}

// Output runs a program in the tests' own environment, requires success, and returns what it printed.
func Output(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s %q:\n%s%s", program, args, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

// Write writes a file, with its folders, and returns its path.
func Write[Text string | []byte](t testing.TB, content Text, path ...string) string {
	t.Helper()
	file := filepath.Join(path...)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.WriteFile(file, []byte(content), 0o644))
	return file
}

// Read returns a file's content.
func Read(t testing.TB, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}
