package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/opbridge-go/opbridge/internal/modelfile"
)

// target is the folder that a converted model goes to.
type target struct {
	dir string
	// replaces says that a model is there, and may go.
	replaces bool
}

func newTarget(source, out string, overwrite bool) (*target, error) {
	if out == "" {
		return nil, errors.New("the output folder's path is empty")
	}
	dir, err := resolve(out)
	if err != nil {
		return nil, err
	}
	if source, err = resolve(source); err != nil {
		return nil, err
	}
	if within(dir, source) || within(source, dir) {
		return nil, fmt.Errorf("%s overlaps the model in %s, which is never changed: choose another folder", dir, source)
	}
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0:
		return &target{dir: dir}, nil
	case modelfile.In(dir) == "":
		return nil, fmt.Errorf("%s: %w, and is no SavedModel, so it is never overwritten: choose another path", dir, fs.ErrExist)
	case !overwrite:
		return nil, fmt.Errorf("%s: %w: choose another folder, or replace it with --overwrite", dir, fs.ErrExist)
	}
	return &target{dir: dir, replaces: true}, nil
}

// resolve makes a path absolute, and follows the links in the part of it that exists.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

func within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// write builds the model beside the target, from the source's graph file's
// folder and a new graph, and then moves it into place.
func (t *target) write(ctx context.Context, graphFile string, graph []byte) error {
	if err := os.MkdirAll(filepath.Dir(t.dir), 0o777); err != nil {
		return err
	}
	// The dot hides it from TensorFlow Serving, which watches for numbered folders.
	scratch, err := os.MkdirTemp(filepath.Dir(t.dir), ".opbridge-convert-")
	if err != nil {
		return err
	}
	fresh, old := filepath.Join(scratch, "new"), filepath.Join(scratch, "old")
	keepScratch := false
	defer func() {
		if !keepScratch {
			_ = os.RemoveAll(scratch) // what matters is in place, or the error is on its way
		}
	}()

	// A fingerprint would describe the graph that was.
	skip := []string{modelfile.BinaryName, modelfile.TextName, "fingerprint.pb"}
	if err := copyTree(ctx, filepath.Dir(graphFile), fresh, skip, nil); err != nil {
		return err
	}
	info, err := os.Stat(graphFile)
	if err != nil {
		return err
	}
	err = writeFile(filepath.Join(fresh, modelfile.BinaryName), info.Mode(), func(file *os.File) error {
		_, err := file.Write(graph)
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}

	if t.replaces {
		if err := os.Rename(t.dir, old); err != nil {
			return err
		}
	}
	// Unlike os.Rename, this takes the place of an empty folder; one that has filled meanwhile stays.
	if err := syscall.Rename(fresh, t.dir); err != nil {
		if keepScratch = t.replaces && os.Rename(old, t.dir) != nil; keepScratch {
			return fmt.Errorf("cannot move the model to %s: %w; the former one is in %s", t.dir, err, old)
		}
		return fmt.Errorf("cannot move the model to %s: %w", t.dir, err)
	}
	return nil
}

// copyTree copies a folder, less some names at its top. It follows links, which
// model caches are made of; above holds the folders on the way, to catch a cycle.
func copyTree(ctx context.Context, from, to string, skip []string, above []fs.FileInfo) error {
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return copyFile(ctx, from, to, info.Mode())
	case !info.IsDir():
		return fmt.Errorf("cannot copy %s, which is neither a file nor a folder: move it out of the model", from)
	case slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return fmt.Errorf("cannot copy %s, a link that leads back to itself or to the output: remove it", from)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, info.Mode().Perm()|0o700); err != nil {
		return err
	}
	made, err := os.Stat(to)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(skip, name) {
			if err := copyTree(ctx, filepath.Join(from, name), filepath.Join(to, name), nil, append(above, info, made)); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(ctx context.Context, from, to string, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, mode, func(file *os.File) error {
		// In pieces, so that gigabytes of variables can be interrupted.
		for ctx.Err() == nil {
			if _, err := io.CopyN(file, source, 64<<20); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// writeFile makes a file that is as private as its source, and is on the disk before it is moved into place.
func writeFile(path string, mode fs.FileMode, fill func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm()|0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Sync(), file.Close())
}
