package harness

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/op.c
var opSource string

// OpLibrary builds testdata/op.c at a path, with more compiler flags, and returns the path.
func OpLibrary(t testing.TB, path string, flags ...string) string {
	t.Helper()
	return Compile(t, path, opSource, flags...)
}

// Compile builds a shared library from C source, and returns its path.
func Compile(t testing.TB, path, source string, flags ...string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	args := []string{"-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", path, Write(t, source, t.TempDir(), "library.c")}
	Output(t, "", cmp.Or(os.Getenv("CC"), "cc"), append(args, flags...)...)
	return path
}

// Define returns the compiler flag that makes a macro a C string.
func Define(macro, text string) string { return fmt.Sprintf("-D%s=%q", macro, text) }

// Needing builds a dependency in a folder, and returns the flags that link to it and seek it beside the library.
func Needing(t *testing.T, dir, soname, source string, flags ...string) []string {
	path := Compile(t, filepath.Join(dir, soname), source, append(flags, "-Wl,-soname,"+soname)...)
	return []string{"-Wl,--no-as-needed", path, "-Wl,-rpath,$ORIGIN"}
}
