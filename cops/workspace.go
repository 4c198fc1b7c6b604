package cops

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// flags is the content of src/flags.bzl.
type flags struct {
	Compile, Link []string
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

// produce has build make the file name in a fresh workspace, and moves it into outDir.
func produce(outDir, name string, build func(workspace) error) (path string, err error) {
	if outDir == "" {
		if outDir, err = CacheDir(); err != nil {
			return "", fmt.Errorf("%w; name a folder to build into", err)
		}
	}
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
	header := fmt.Appendf(nil, "#define OPBRIDGE_SOURCE_HASH %q\n", SourceHash())
	return os.WriteFile(filepath.Join(w.dir, "source_hash.h"), header, 0o600)
}
