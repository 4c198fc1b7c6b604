package cops

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// flags is the content of src/flags.bzl.
type flags struct {
	Compile, Link []string
	CUDA          []string
	CUDASources   []string `json:"cuda_sources"`
	CUDALink      []string `json:"cuda_link"`
	AMD64         []variant
}

// variant is an instruction set that the ops are compiled for.
type variant struct {
	Name  string
	Flags []string
}

// workspace is a temporary copy of the sources, in which the tools run.
type workspace struct {
	dir   string
	flags flags
}

// produceCached is produce for the user's cache. A receipt beside the file records its digest and
// the settings that made it, so that building again is quick yet repairs a damaged file.
func produceCached(name string, settings []string, build func(workspace) error) (string, error) {
	dir, err := CacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; name a folder to build into", err)
	}
	path, receiptPath := filepath.Join(dir, name), filepath.Join(dir, "."+name+".receipt")
	receipt := func() []byte {
		content, _ := os.ReadFile(path) // a missing file matches no receipt
		return fmt.Appendf(nil, "%x %q\n", sha256.Sum256(content), settings)
	}
	if saved, err := os.ReadFile(receiptPath); err == nil && bytes.Equal(saved, receipt()) {
		return path, nil
	}
	if _, err := produce(dir, name, build); err != nil {
		return "", err
	}
	return path, os.WriteFile(receiptPath, receipt(), 0o644)
}

// produce has build make the file name in a fresh workspace, and moves it into outDir.
func produce(outDir, name string, build func(workspace) error) (path string, err error) {
	if outDir, err = filepath.Abs(outDir); err != nil {
		return "", err
	}
	// Working inside outDir finds out early that it is not writable, and makes the move atomic.
	var work workspace
	if err = os.MkdirAll(outDir, 0o755); err == nil {
		work.dir, err = os.MkdirTemp(outDir, ".build-")
	}
	if err != nil {
		return "", fmt.Errorf("cannot build into %s; name another folder: %w", outDir, err)
	}
	defer func() { _ = os.RemoveAll(work.dir) }()

	if err := work.unpack(); err != nil {
		return "", err
	}
	if err := build(work); err != nil {
		return "", err
	}
	path = filepath.Join(outDir, name)
	if err := os.Rename(filepath.Join(work.dir, name), path); err != nil {
		return "", err
	}
	return path, nil
}

func (w *workspace) unpack() error {
	if err := os.CopyFS(w.dir, sources); err != nil {
		return err
	}
	starlark, _ := fs.ReadFile(sources, "flags.bzl")
	_, value, _ := bytes.Cut(starlark, []byte("FLAGS ="))
	if err := json.Unmarshal(value, &w.flags); err != nil {
		return fmt.Errorf("flags.bzl: %w", err)
	}
	return w.define("source_hash.h", "OPBRIDGE_SOURCE_HASH", SourceHash())
}

// define writes a header that defines one string.
func (w *workspace) define(header, macro, value string) error {
	return os.WriteFile(filepath.Join(w.dir, header), fmt.Appendf(nil, "#define %s %q\n", macro, value), 0o600)
}
