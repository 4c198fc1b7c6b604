package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/doctor"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/install"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/loader"
)

// newUser is a user with an empty cache, and the runtime under test.
type newUser struct {
	t   *testing.T
	env []string
}

func aNewUser(t *testing.T, env ...string) newUser {
	require.NotEmpty(t, os.Getenv("OPBRIDGE_TEST_CLI"), "run the tests with `make test`")
	return newUser{t, append([]string{
		"XDG_CACHE_HOME=" + t.TempDir(), "OPBRIDGE_TF=" + os.Getenv("OPBRIDGE_TF"), "PATH=" + os.Getenv("PATH"),
		"OPBRIDGE=" + os.Getenv("OPBRIDGE_TEST_CLI"),
	}, env...)}
}

// shell runs a script in which opbridge is the built command.
func (u newUser) shell(script string, args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := exec.Command("bash", append([]string{"-ec", `opbridge() { "$OPBRIDGE" "$@"; }; ` + script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.t.TempDir(), u.env, &out, &errs
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(u.t, err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (u newUser) succeeds(script string, args ...string) string {
	stdout, stderr, code := u.shell(script, args...)
	require.Zero(u.t, code, stderr)
	return stdout
}

// fakeWheel defines `wheel NAME`, which lays out the folder NAME like TensorFlow's wheel. Its TF_Version returns NAME.
const fakeWheel = `wheel() {
	mkdir -p "$1/tensorflow/include/tensorflow/c"
	echo 'const char* TF_Version(void);' >"$1/tensorflow/include/tensorflow/c/c_api.h"
	echo "const char* TF_Version(void) { return \"$1\"; }" |
		cc -shared -fPIC -o "$1/tensorflow/libtensorflow_framework.so.2" -Wl,-soname,libtensorflow_framework.so.2 -x c -
	echo 'void TF_NewGraph(void) {}' | cc -shared -fPIC -o "$1/tensorflow/libtensorflow_cc.so.2" \
		-Wl,--no-as-needed,-rpath,'$ORIGIN' "$1/tensorflow/libtensorflow_framework.so.2" -x c -
}
`

func TestEnvLinksToAWheelAndLeavesItUntouched(t *testing.T) {
	output := aNewUser(t).succeeds(fakeWheel + `
		wheel mine
		eval "$(OPBRIDGE_TF=mine opbridge env)"
		printf '#include <stdio.h>\n#include "tensorflow/c/c_api.h"\nint main() { puts(TF_Version()); }' >main.c
		cc $CGO_CPPFLAGS main.c $CGO_LDFLAGS -ltensorflow
		env -i ./a.out
		ls mine/tensorflow`)
	require.Equal(t, "mine\ninclude\nlibtensorflow_cc.so.2\nlibtensorflow_framework.so.2\n", output)
}

func TestEnvAfterSwitchingLeavesNoOldPaths(t *testing.T) {
	aNewUser(t).succeeds(fakeWheel + `
		wheel "it's old"; wheel older; wheel new
		export CGO_CPPFLAGS='"-I/my headers"' CGO_LDFLAGS='-L/mine -lmine'
		want=$(CGO_CPPFLAGS="-I/first $CGO_CPPFLAGS" CGO_LDFLAGS="-L/first $CGO_LDFLAGS" OPBRIDGE_TF=new opbridge env)
		eval "$(OPBRIDGE_TF=older opbridge env)"
		eval "$(OPBRIDGE_TF="it's old" opbridge env)"
		rm -r older "it's old"
		CGO_CPPFLAGS="-I/first $CGO_CPPFLAGS" CGO_LDFLAGS="-L/first $CGO_LDFLAGS"
		diff <(echo "$want") <(OPBRIDGE_TF=new opbridge env) >&2`)
}

func TestEnvSaysWhatItLacks(t *testing.T) {
	for script, cause := range map[string]string{
		"CC=/absent OPBRIDGE_TF=mine opbridge env":                                "install gcc or clang",
		": >mine/tensorflow/libtensorflow_cc.so.2; OPBRIDGE_TF=mine opbridge env": "install TensorFlow again",
	} {
		_, stderr, code := aNewUser(t).shell(fakeWheel + "wheel mine; " + script)
		require.Equal(t, exitFailure, code, script)
		require.Contains(t, stderr, cause)
	}
}

func TestDoctor(t *testing.T) {
	other := t.TempDir()
	require.NoError(t, os.WriteFile(other+"/libtensorflow.so.2", nil, 0o644))
	user := aNewUser(t, "CONDA_PREFIX="+other)
	text := user.succeeds("opbridge doctor")
	require.Regexp(t, `TensorFlow +2\.\d+\.\S+, CPU-only build\nFound in .*\(OPBRIDGE_TF\)\n`, text)
	require.Contains(t, text, other+"/libtensorflow.so.2 (the active conda environment)")
	require.Regexp(t, `Addons>Mish +fallback +CPU`, text)
	require.Equal(t, 1, strings.Count(text, "library_not_found"), "it says a thing once")
	require.Equal(t, 1, strings.Count(text, "only implementation"))

	var findings doctor.Findings
	output := user.succeeds(`OPBRIDGE_LIBRARY_PATH=$1 opbridge doctor --json`, filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY")))
	require.NoError(t, json.Unmarshal([]byte(output), &findings))
	mish, _ := findings.Op("Addons>Mish")
	require.Equal(t, loader.ProviderNative, mish.Provider)

	for script, cause := range map[string]string{
		"OPBRIDGE_MODE=native opbridge doctor":                             "library_not_found",
		"OPBRIDGE_TF=/absent opbridge doctor":                              "OPBRIDGE_TF",
		"OPBRIDGE_TF=$CONDA_PREFIX LD_LIBRARY_PATH=$1/lib opbridge doctor": "It shadows",
	} {
		_, stderr, code := user.shell(script, os.Getenv("OPBRIDGE_TF"))
		require.Equal(t, exitFailure, code, script)
		require.Contains(t, stderr, cause)
	}
}

func TestInstallStoresAPackageForTheRuntimeInUse(t *testing.T) {
	library, err := os.ReadFile(os.Getenv("OPBRIDGE_TEST_LIBRARY"))
	require.NoError(t, err)
	wheel, err := os.Create(filepath.Join(t.TempDir(), "our ops.whl"))
	require.NoError(t, err)
	archive := zip.NewWriter(wheel)
	require.NoError(t, archive.AddFS(fstest.MapFS{
		"ops/_ops.so":                    {Data: library},
		"our_ops-1.0.dist-info/METADATA": {Data: []byte("Name: our_ops\r\nVersion: 1.0\r\n")},
	}))
	require.NoError(t, errors.Join(archive.Close(), wheel.Close()))

	user := aNewUser(t)
	var result install.Result
	require.NoError(t, json.Unmarshal([]byte(user.succeeds(`opbridge install --json "$1"`, wheel.Name())), &result))
	require.Equal(t, []string{"ops/_ops.so"}, result.Libraries)
	require.Empty(t, result.Notes)
	require.Contains(t, user.succeeds("opbridge doctor"), result.Dir)

	for _, arguments := range []string{"", "a b", "-- --pre", "tensorflow=2.15", "tensorflow-text --gpu", "scann --for m", "--for m --gpu", "scann --tags a"} {
		_, _, code := user.shell("opbridge install " + arguments)
		require.Equal(t, exitUsage, code, arguments)
	}
}

func TestVersionAndCompletionNeedNoTensorFlow(t *testing.T) {
	user := aNewUser(t, "OPBRIDGE_TF=/absent")
	require.Contains(t, user.succeeds("opbridge --version"), "kernels "+cops.SourceHash())
	require.Contains(t, user.succeeds("source <(opbridge completion bash); complete -p opbridge"), "__start_opbridge")
	require.Contains(t, user.succeeds("opbridge __complete install tensorflow-t"), "tensorflow-text\n")
}
