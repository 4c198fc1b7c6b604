//go:build slow

package register

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// lackingASymbol builds a library with our manifest that needs a function which no TensorFlow has.
func lackingASymbol(t *testing.T, dir string) {
	harness.Compile(t, filepath.Join(dir, cops.LibraryName), `
		__attribute__((section(".opbridge"), used)) static const char manifest[] = "source_hash=`+cops.SourceHash()+`";
		void _ZN10tensorflow8Vanished4CallEi(int);
		void use(void) { _ZN10tensorflow8Vanished4CallEi(1); }`)
}

func TestAProgramInAnotherModule(t *testing.T) {
	module := t.TempDir()
	require.NoError(t, os.CopyFS(module, os.DirFS("testdata/consumer")))
	harness.Write(t, harness.Read(t, harness.Root(t, "go.sum")), module, "go.sum")
	harness.Write(t, fmt.Sprintf("module example.com/consumer\n\ngo 1.25.0\n\nrequire github.com/opbridge-go/opbridge v0.0.0\n"+
		"replace github.com/opbridge-go/opbridge => %q\n", harness.Root(t)), module, "go.mod")
	harness.Output(t, module, "go", "build", "-mod=mod", "-o", "consumer")

	unfit := t.TempDir()
	lackingASymbol(t, unfit)
	for path, want := range map[string]string{
		"":    "code=library_not_found",
		unfit: "the symbol tensorflow::Vanished::Call(int) is missing; using the slower fallback code=missing_symbols",
	} {
		result := harness.Run(t, []string{"OPBRIDGE_LIBRARY_PATH=" + path}, module+"/consumer", harness.Load(t, "mish").Model)
		require.Equal(t, "64 callers got right answers\n", result.Stdout, result)
		require.Equal(t, 1, strings.Count(result.Stderr, "WARN opbridge"), result)
		require.Contains(t, result.Stderr, want)
	}
}

func TestThePrivateOpExample(t *testing.T) {
	program, model, out := t.TempDir()+"/privateop", harness.Root(t, "examples/privateop/model"), t.TempDir()
	harness.Output(t, harness.Root(t), "go", "build", "-o", program, "./examples/privateop")
	// An op with a single implementation serves in every mode, without a warning.
	result := harness.Run(t, []string{"OPBRIDGE_MODE=native"}, program, model, out)
	require.Equal(t, "on the fallback: [0.375 5]\nreplaced: map[Team>HalveToLimit:1]\n", result.Stdout, result)
	require.NotContains(t, result.Stderr, "opbridge")

	run := func(input string) harness.Result {
		return harness.Command(t, nil, "run", out, "--mode", "none", "--input", harness.Write(t, input, t.TempDir(), "x.json"))
	}
	require.Equal(t, "y: float32[2]\n[0.375,5]\n", run("[3, 40]").Stdout)
	require.Contains(t, run("[[3, 40]]").Stderr, "[x must be a vector, but has shape] [1 2]")
}
