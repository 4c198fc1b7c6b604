package cops

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/source/native"
)

// useCompiler makes $CXX a script. These tests are of what surrounds the compiler, and
// tests/library is of what a real one makes.
func useCompiler(t *testing.T, script string) {
	path := filepath.Join(t.TempDir(), "my c++")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	t.Setenv("CXX", path)
}

func TestBuildWithoutCompiler(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CXX", "")
	_, err := Build(t.Context(), t.TempDir())
	require.ErrorIs(t, err, ErrNoCompiler)
	assert.ErrorContains(t, err, "install g++ or clang++")

	t.Setenv("CXX", "g++-99 -O3")
	_, err = Build(t.Context(), t.TempDir())
	require.ErrorIs(t, err, ErrNoCompiler)
	assert.ErrorContains(t, err, "g++-99")
}

func TestFailedBuildKeepsTheOldLibrary(t *testing.T) {
	useCompiler(t, `case "$*" in *gelu.cc*) echo "out of coffee"; exit 1;; esac`)
	dir := t.TempDir()
	old := filepath.Join(dir, LibraryName)
	require.NoError(t, os.WriteFile(old, []byte("old"), 0o600))

	_, err := Build(t.Context(), dir)
	assert.ErrorContains(t, err, "out of coffee")
	entries, _ := os.ReadDir(dir)
	assert.Len(t, entries, 1)
	content, _ := os.ReadFile(old)
	assert.Equal(t, "old", string(content))
}

func TestCancelledBuildLeavesNothing(t *testing.T) {
	useCompiler(t, "sleep 1000; exit")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	dir := t.TempDir()
	_, err := Build(ctx, dir)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	entries, _ := os.ReadDir(dir)
	assert.Empty(t, entries)
}

func TestCacheIsReusedUntilDamaged(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	useCompiler(t, "echo $$ >"+LibraryName)
	build := func() (path, content string) {
		path, err := Build(t.Context(), "")
		require.NoError(t, err)
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return path, string(data)
	}
	path, first := build()
	assert.Equal(t, filepath.Join(os.Getenv("XDG_CACHE_HOME"), "opbridge/lib", SourceHash(), LibraryName), path)
	_, second := build()
	assert.Equal(t, first, second)

	require.NoError(t, os.Truncate(path, 0))
	_, repaired := build()
	assert.NotEmpty(t, repaired)
}

func TestBuildCUDASaysWhatItLacks(t *testing.T) {
	target := TensorFlow{Version: "2.19.1", IncludeDir: t.TempDir(), LibDir: t.TempDir()}
	_, err := BuildCUDA(t.Context(), t.TempDir(), target)
	assert.ErrorContains(t, err, "no C++ headers; use Google's wheel")

	require.NoError(t, os.CopyFS(target.IncludeDir, fstest.MapFS{"tensorflow/core/framework/op_kernel.h": {}}))
	t.Setenv("NVCC", filepath.Join(t.TempDir(), "nvcc"))
	_, err = BuildCUDA(t.Context(), t.TempDir(), target)
	require.ErrorIs(t, err, ErrNoCompiler)
	assert.ErrorContains(t, err, "$NVCC")
}

func TestTheLoaderKnowsTheseSources(t *testing.T) {
	require.Equal(t, SourceHash(), native.SourceHash, "the kernels' sources have changed: run `go generate ./cops`")
}

func TestTheUsersGPUsReplaceTheDefault(t *testing.T) {
	for flags, wantDefault := range map[string]bool{
		"-O3": true, "-arch=native": false, "--gpu-architecture sm_80": false, "--generate-code=arch=compute_80,code=sm_80": false,
	} {
		t.Setenv("NVCC", "true "+flags)
		nvcc, err := findNVCC()
		require.NoError(t, err)
		require.Equal(t, wantDefault, slices.Contains(nvcc, "-arch=all-major"), flags)
	}
}
