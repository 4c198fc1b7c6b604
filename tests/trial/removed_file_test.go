//go:build slow

package trial

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestAnEarlierLibraryWhoseFileIsGone(t *testing.T) {
	harness.Fresh(t, func() {
		dir := t.TempDir()
		claim := func(path, op string) string {
			return harness.OpLibrary(t, path, append(harness.Needing(t, filepath.Dir(path), "libregistry.so", "int claims;"),
				"-DEXTRA=extern int claims;", `-DON_LOAD=if (claims++) abort()`, harness.Define("OP", op))...)
		}
		first := claim(dir+"/first.so", "First")
		leaning := harness.OpLibrary(t, t.TempDir()+"/leaning.so", harness.Define("OP", "Leaning"), "-Wl,--no-as-needed", dir+"/libregistry.so")
		require.Empty(t, harness.Codes(harness.MustLoad(t, first)))
		require.NoError(t, os.RemoveAll(dir))

		require.Empty(t, harness.Codes(harness.MustLoad(t, leaning)), "it links to what the process has")
		require.EqualValues(t, 7, binding.Apply[float32](t, "Leaning", 0))
		report := harness.MustLoad(t, claim(t.TempDir()+"/second.so", "Second"))
		require.Contains(t, report.Warnings[0].Message, "loads alone, but not after", "a clash with it is still found")
		report = harness.MustLoad(t, harness.OpLibrary(t, first, harness.Define("OP", "First"), "-DVALUE=8"))
		require.Contains(t, report.Warnings[0].Message, "has changed since this process loaded it")
	})
}
