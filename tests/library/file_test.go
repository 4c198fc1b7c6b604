//go:build !sanitized

// A build with a sanitizer needs that sanitizer's libraries and symbols.

package library_test

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cops"
)

func openELF(t *testing.T, path string) *elf.File {
	file, err := elf.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func TestFileNeedsOnlyTensorFlowAndGlibc217(t *testing.T) {
	file := openELF(t, libraryPath(t))
	needed, err := file.ImportedLibraries()
	require.NoError(t, err)
	assert.Contains(t, needed, "libtensorflow_framework.so.2")
	assert.Subset(t, []string{"libtensorflow_framework.so.2", "libc.so.6", "libm.so.6"}, needed)

	needs, err := file.DynamicVersionNeeds()
	require.NoError(t, err)
	require.NotEmpty(t, needs)
	for _, library := range needs {
		for _, version := range library.Needs {
			minor, _, _ := strings.Cut(strings.TrimPrefix(version.Dep, "GLIBC_2."), ".")
			number, err := strconv.Atoi(minor)
			assert.True(t, err == nil && number <= 17,
				"needs %s; see cops/src/link/stub.cc", version.Dep)
		}
	}
}

func TestFileSharesNoCxxSymbols(t *testing.T) {
	symbols, err := openELF(t, libraryPath(t)).DynamicSymbols()
	require.NoError(t, err)
	var exported []string
	for _, symbol := range symbols {
		assert.NotRegexp(t, "^_Z", symbol.Name)
		linkers := strings.HasPrefix(symbol.Name, "_") // such as _init
		if symbol.Section != elf.SHN_UNDEF && elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && !linkers {
			exported = append(exported, symbol.Name)
		}
	}
	assert.ElementsMatch(t, []string{"opbridge_isa", "opbridge_set_threads"}, exported)
}

func TestFileKeepsItsManifestWhenStripped(t *testing.T) {
	stripped := filepath.Join(t.TempDir(), cops.LibraryName)
	output, err := exec.Command("strip", "-o", stripped, libraryPath(t)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	section := openELF(t, stripped).Section(".opbridge")
	require.NotNil(t, section)
	data, err := section.Data()
	require.NoError(t, err)

	want := []string{"format=1", "source_hash=" + cops.SourceHash()}
	for _, op := range nativeOps() {
		want = append(want, "op="+op.Name())
	}
	entries := strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
	slices.Sort(entries)
	// Bazel leaves it blank.
	assert.Regexp(t, `^checksum=([0-9a-f]{8}|-{8})$`, entries[0])
	assert.ElementsMatch(t, want, slices.Compact(entries[1:]))
}
