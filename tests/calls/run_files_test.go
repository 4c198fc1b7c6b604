//go:build slow

package calls

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestRunReplacesAllFilesOrNone(t *testing.T) {
	out := t.TempDir()
	files := func() []string { return must(filepath.Glob(out + "/*")) }
	words := harness.Write(t, "old", out, "words.json")
	require.NoError(t, os.Chmod(words, 0o600))
	harness.Write(t, "old", out, "bytes.json")
	require.NoError(t, os.Mkdir(out+"/sparse.json", 0o755))
	before := files()

	require.Contains(t, run(t, "split", "--input", `text=["a b"]`, "--out", out).Stderr, "sparse.json: it is a folder")
	require.Equal(t, before, files())
	require.Equal(t, "oldold", string(harness.Read(t, words))+string(harness.Read(t, out, "bytes.json")))

	// A reader of the old file must never see a part of the new one.
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Link(words, link))
	require.NoError(t, os.Remove(out+"/sparse.json"))
	require.Zero(t, run(t, "split", "--input", `text=["a b"]`, "--out", out).Code)
	require.Equal(t, before, files())
	require.Equal(t, `[["a","b"]]`, string(harness.Read(t, words)))
	require.Equal(t, "old", string(harness.Read(t, link)))
	require.EqualValues(t, 0o600, must(os.Stat(words)).Mode())

	harness.Write(t, `[["a"],["b"]]`, words)
	result := run(t, "split", "--input", `text=["a b"]`, "--expect", out)
	require.Contains(t, result.Stderr, "words.json: its rows have other lengths")
	require.Equal(t, 1, strings.Count(result.Stderr, "does not agree"), result)
}
