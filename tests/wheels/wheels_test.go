// Package wheels tries opbridge on other people's real libraries, and its
// converted models in Python. `make wheels` runs it.
package wheels

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func python(t *testing.T) string {
	return harness.Output(t, "", harness.Root(t, "scripts/python.sh"), "newest")
}

// on returns the settings that choose a runtime, named as for scripts/runtime.sh.
func on(t *testing.T, runtime string) []string {
	return []string{"LD_LIBRARY_PATH=", "OPBRIDGE_TF=" + harness.Output(t, "", harness.Root(t, "scripts/runtime.sh"), runtime)}
}

// unpack fetches a wheel, and returns its folder.
func unpack(t *testing.T, requirement string) string {
	dir := t.TempDir()
	harness.Output(t, "", "python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:",
		"--python-version=3.11", "--target", dir, requirement)
	return dir
}

type printed struct {
	Outputs map[string]struct{ Values json.RawMessage }
	Report  loader.Report
}

func decode(t *testing.T, result harness.Result) (p printed) {
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &p), result)
	return p
}

func TestTheBERTTokenizerGivesPythonsIDs(t *testing.T) {
	dir := t.TempDir()
	harness.Output(t, "", python(t), "bert_tokenizer.py", dir)
	run := []string{"run", dir + "/model", "--input", dir + "/sentences.json", "--json"}
	requireIDs := func(t *testing.T, result harness.Result) {
		got := decode(t, result)
		require.JSONEq(t, string(harness.Read(t, dir, "ids.json")), string(got.Outputs["ids"].Values))
		require.Empty(t, got.Report.Warnings)
		require.Len(t, got.Report.Libraries, 3, "of two dozen: normalisation, splitting and word pieces")
	}

	for _, runtime := range []string{"default", "cuda-wheel:2.15.0"} {
		t.Run(runtime, func(t *testing.T) {
			env := append(on(t, runtime), "XDG_CACHE_HOME="+t.TempDir())
			result := harness.Command(t, env, run...)
			require.Equal(t, 1, result.Code, result)
			require.Contains(t, result.Stderr, "Run `opbridge install tensorflow-text`")
			result = harness.Command(t, env, "install", "tensorflow-text")
			require.Zero(t, result.Code, result)
			requireIDs(t, harness.Command(t, env, run...))
		})
	}
	t.Run("from a Python environment", func(t *testing.T) {
		packages := harness.Output(t, "", python(t), "-c", "import sysconfig; print(sysconfig.get_path('platlib'))")
		requireIDs(t, harness.Command(t, on(t, "default"), append(run, "--library", packages+"/tensorflow_text")...))
	})
	t.Run("in a service that links TensorFlow", func(t *testing.T) {
		service := t.TempDir() + "/tokenize"
		harness.Output(t, "", "go", "build", "-o", service, "./testdata/tokenize")
		packages := harness.Output(t, "", python(t), "-c", "import sysconfig; print(sysconfig.get_path('platlib'))")
		result := harness.Run(t, nil, service, dir, packages+"/tensorflow_text")
		require.Zero(t, result.Code, result)
		require.JSONEq(t, string(harness.Read(t, dir, "ids.json")), result.Stdout)
	})
	t.Run("the right version of another build", func(t *testing.T) {
		result := harness.Command(t, on(t, "2.19.1"), "inspect", unpack(t, "tensorflow-text==2.19.0"))
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, "missing_symbols")
		require.Contains(t, result.Stderr, "built with Abseil lts_20230802")
	})
}

func TestTheRealAddonsWheel(t *testing.T) {
	wheel, beams := unpack(t, "tensorflow-addons==0.23.0"), harness.Load(t, "beam_search")
	run := func(t *testing.T, runtime string, flags ...string) (loader.Op, []loader.Warning) {
		report := decode(t, beams.Run(t, on(t, runtime), beams.Model, append(flags, "--library", wheel, "--json")...)).Report
		op, _ := report.Op("Addons>GatherTree")
		return op, report.Warnings
	}

	t.Run("loads on Google's 2.15", func(t *testing.T) {
		op, warnings := run(t, "cuda-wheel:2.15.0", "--mode", "native")
		require.Empty(t, warnings)
		require.Equal(t, loader.ProviderForeign, op.Provider)
		require.Equal(t, "_beam_search_ops.so", filepath.Base(op.Library))
		result := harness.Command(t, on(t, "cuda-wheel:2.15.0"), "inspect", wheel)
		require.Zero(t, result.Code, result)
		require.Equal(t, 8, strings.Count(result.Stdout, "from tensorflow-addons 0.23.0"))
	})
	for _, version := range abi.TestedRuntimes() {
		t.Run("is refused on "+version.String(), func(t *testing.T) {
			op, warnings := run(t, version.String())
			require.Equal(t, loader.ProviderNative, op.Provider)
			require.NotEmpty(t, warnings[0].MissingSymbols)
			if version.Minor == 15 {
				require.Equal(t, abi.MissingSymbols, warnings[0].Code)
				require.Contains(t, warnings[0].Message, "built with Abseil lts_20230125, but this TensorFlow with lts_20230802")
				return
			}
			require.Len(t, warnings, 1)
			require.Equal(t, abi.VersionMismatch, warnings[0].Code)
			require.Contains(t, warnings[0].Message, "tensorflow-addons 0.23.0 is built for TensorFlow 2.15, but this is "+version.String())
		})
	}
}

// The library is built against the runtime's own headers, in a way that works and in two that do not.
func TestATeamsCXXLibrary(t *testing.T) {
	prefix := harness.Env(t, "OPBRIDGE_TF")
	build := func(flags ...string) string {
		path := t.TempDir() + "/table_size.so"
		harness.Output(t, "", "c++", append(flags, "-std=c++17", "-shared", "-fPIC", "-DNDEBUG", "-w", "-isystem", prefix+"/include",
			"testdata/table_size.cc", "-o", path, prefix+"/lib/libtensorflow_framework.so.2")...)
		return path
	}
	run := func(library string) harness.Result {
		return harness.Command(t, nil, "run", "testdata/table_size", "--library", library)
	}

	// Without RTTI it still works, as long as the runtime's own look-up displaces the library's.
	result := run(build("-fno-rtti"))
	require.Equal(t, "size: int64[]\n0\n", result.Stdout, result)
	require.NotContains(t, result.Stderr, "opbridge:")

	result = run(build("-fno-rtti", "-Wl,-Bsymbolic"))
	require.Contains(t, result.Stderr, "warning: resource_mismatch")
	require.Contains(t, result.Stderr, "the model failed: Trying to access", "the warning is true")

	result = run(build("-D_GLIBCXX_USE_CXX11_ABI=0"))
	require.Contains(t, result.Stderr, "built with _GLIBCXX_USE_CXX11_ABI=0, but this TensorFlow with _GLIBCXX_USE_CXX11_ABI=1")
}
