package linked_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// bundled is what `opbridge bundle --json` prints.
type bundled struct{ Kernels, Packages, System, Notes []string }

// bundle runs the command with a umask that hides files from other users.
func bundle(t *testing.T, env []string, args ...string) (result bundled) {
	defer syscall.Umask(syscall.Umask(0o077))
	done := harness.Command(t, env, append([]string{"bundle", "--json"}, args...)...)
	require.Zero(t, done.Code, done)
	require.NoError(t, json.Unmarshal([]byte(done.Stdout), &result))
	return result
}

// move takes a folder to a place that every user can reach.
func move(t *testing.T, dir string) string {
	parent := t.TempDir()
	require.NoError(t, os.Chmod(parent, 0o755))
	require.NoError(t, os.Chmod(filepath.Dir(parent), 0o755))
	moved := filepath.Join(parent, "my app")
	require.NoError(t, os.Rename(dir, moved))
	return moved
}

// asAnotherUser returns a command with no environment. Only root can change its user.
func asAnotherUser(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{}
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// newApp makes a folder with programs and the mish model.
func newApp(t *testing.T, programs ...string) string {
	app := filepath.Join(t.TempDir(), "app")
	harness.Load(t, "mish").Copy(t, app, "mish")
	harness.Output(t, "", "cp", append(programs, app)...)
	harness.Output(t, "", "chmod", "-R", "a+rX", app)
	return app
}

func testBundles(t *testing.T, services string) {
	t.Run("the wheel, the kernels and a package", func(t *testing.T) {
		app := newApp(t, services+"/alone", services+"/binding", harness.Env(t, "OPBRIDGE_TEST_CLI"))
		require.NoError(t, os.Rename(harness.Load(t, "mish").WithOps(t, "Addons>Mish", "TeamOp"), app+"/team"))
		version := serve(t, exec.Command(app+"/binding", app+"/mish")).Report.Runtime.Version.String()
		cache := t.TempDir()
		harness.OpLibrary(t, filepath.Join(cache, "opbridge/packages", version, "team/ops/team.so"))
		harness.OpLibrary(t, filepath.Join(cache, "opbridge/packages", version, "other/other.so"), `-DOP="Unused"`)

		result := bundle(t, []string{"XDG_CACHE_HOME=" + cache}, app, "--for", app+"/mish", "--for", app+"/team")
		require.Equal(t, []string{"libopbridge_ops.so"}, result.Kernels)
		require.Equal(t, []string{"team"}, result.Packages)
		require.Contains(t, result.System, "libc.so.6")
		require.Empty(t, result.Notes)
		require.NoError(t, os.RemoveAll(cache))

		app = move(t, app)
		for _, program := range []string{app + "/alone", app + "/binding"} {
			got := serve(t, asAnotherUser(program, app+"/team"))
			require.Equal(t, []float64{7, 7, 7}, got.Y)
			require.Equal(t, app+"/opbridge-runtime/lib", filepath.Dir(got.Report.Runtime.Path))
		}
		// The command has no kernels linked in.
		input := harness.Write(t, "[[-2, 0, 1]]", app, "x.json")
		got := serve(t, asAnotherUser(app+"/opbridge", "run", app+"/mish", "--mode", "native", "--input", "x="+input, "--json"))
		require.Equal(t, app+"/opbridge-runtime/libopbridge_ops.so", got.Report.Libraries[0].Path)

		// And it serves. The tokenizer needs a rewritten copy, for which that user has no cache.
		harness.Load(t, "bert_tokenizer").Copy(t, app, "tokenizer/1")
		harness.Write(t, `model_config_list {
			config {name: "mish" base_path: "mish"} config {name: "team" base_path: "team"} config {name: "tokenizer" base_path: "tokenizer"}}`,
			app, "models.config")
		server, ports := served.Ports(t)
		server.Start(t, asAnotherUser(app+"/opbridge", append([]string{"serve", "--mode=native", "--model_config_file=" + app + "/models.config"}, ports...)...))
		require.Contains(t, string(harness.Read(t, fmt.Sprint("/proc/", server.Cmd.Process.Pid, "/maps"))), app+"/opbridge-runtime/lib/libtensorflow")
		server.Expect(t, 200, "/readyz", "")
		require.Contains(t, server.Expect(t, 200, "/v1/models/mish:predict", `{"instances": [[0, 0, 1]]}`), `{"predictions":[[0.0,0.0,0.86509`)
		require.Equal(t, `{"predictions":[[7.0,7.0,7.0]]}`, server.Expect(t, 200, "/v1/models/team:predict", `{"instances": [[0, 0, 1]]}`))
		server.Expect(t, 200, "/v1/models/tokenizer:predict", `{"instances": ["hello"]}`)
	})

	t.Run("conda-forge's build, with its dependencies", func(t *testing.T) {
		app := newApp(t, services+"/alone", services+"/binding")
		harness.Write(t, "", app, "opbridge-runtime/left-by-an-earlier-bundle")
		result := bundle(t, []string{"OPBRIDGE_TF=" + runtimePrefix(t, "2.13.1"), "LD_LIBRARY_PATH="}, app, "--no-kernels", "--for", app+"/mish")
		require.Empty(t, result.Kernels)
		require.Empty(t, result.Notes)
		require.NoFileExists(t, app+"/opbridge-runtime/left-by-an-earlier-bundle")

		app = move(t, app)
		for _, program := range []string{app + "/alone", app + "/binding"} {
			got := serve(t, asAnotherUser(program, app+"/mish"))
			requireLinkedMish(t, got, program)
			require.Equal(t, "2.13.1", got.Report.Runtime.Version.String())
		}
	})
}

func TestBundleRefusesAModelThatCannotRun(t *testing.T) {
	app := t.TempDir()
	earlier := harness.Write(t, "", app, "opbridge-runtime/earlier")
	done := harness.Command(t, nil, "bundle", app, "--for", harness.Load(t, "mish").WithOps(t, "Addons>Mish", "TeamOp"))
	require.Equal(t, 1, done.Code)
	require.Contains(t, done.Stderr, "TeamOp")
	require.FileExists(t, earlier)
}

func TestBundleNamesAProgramThatWouldNotFindIt(t *testing.T) {
	app, prefix := t.TempDir(), runtimePrefix(t, "2.8.0")
	program := harness.Compile(t, app+"/service", "int main(void) { return 0; }", "-Wl,--no-as-needed", prefix+"/lib/libtensorflow.so.2")
	result := bundle(t, []string{"OPBRIDGE_TF=" + prefix, "LD_LIBRARY_PATH="}, app, "--no-kernels")
	require.Len(t, result.Notes, 1)
	require.Contains(t, result.Notes[0], program+" will not find the bundle's TensorFlow")
}
