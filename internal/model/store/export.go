package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

// Target is a folder of the user's choice for a whole copy of a model, with no links.
type Target struct {
	Dir string
	// replaces says that Dir holds a model, which may be overwritten.
	replaces bool
}

// NewTarget checks that a copy of the model in source may go to out.
func NewTarget(source, out string, overwrite bool) (*Target, error) {
	if out == "" {
		return nil, errors.New("the output folder's path is empty")
	}
	dir, err := resolve(out)
	if err != nil {
		return nil, err
	}
	source, err = resolve(source)
	if err != nil {
		return nil, err
	}
	if within(dir, source) || within(source, dir) {
		return nil, fmt.Errorf("%s overlaps the model in %s, which is never changed: choose another folder", dir, source)
	}
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0:
		return &Target{Dir: dir}, nil
	case modelfile.In(dir) == "":
		return nil, fmt.Errorf("%s: %w, and is no SavedModel, so it is never overwritten: choose another path", dir, fs.ErrExist)
	case !overwrite:
		return nil, fmt.Errorf("%s: %w: choose another folder, or replace it with --overwrite", dir, fs.ErrExist)
	}
	return &Target{Dir: dir, replaces: true}, nil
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

// Write builds the model beside the target, from content and files, whose scope must be
// Everything. It moves the result into place only if the source has not changed meanwhile.
func (t *Target) Write(ctx context.Context, files *snapshot.View, content Content) error {
	stage, err := cache.NewStage(filepath.Dir(t.Dir))
	if err != nil {
		return err
	}
	defer stage.Close()

	const name = "model"
	if err := files.Outcome(copyAll(ctx, files, content, stage.Path(name))); err != nil {
		return err
	}
	if t.replaces {
		return stage.Replace(name, t.Dir)
	}
	return stage.Publish(name, t.Dir)
}

// copyAll writes the whole model into dir. The files are as private as their sources, and are synced to disk before it returns.
func copyAll(ctx context.Context, files *snapshot.View, content Content, dir string) error {
	root, err := os.Stat(files.Path())
	if err != nil {
		return err
	}
	newMode := root.Mode().Perm() & 0o666
	for _, file := range append([]snapshot.File{{Name: ".", Info: root}}, files.Files...) {
		if err := cmp.Or(file.Err, ctx.Err()); err != nil {
			return err
		}
		path, mode := filepath.Join(dir, file.Name), file.Info.Mode().Perm()
		switch {
		case file.Info.IsDir():
			err = os.Mkdir(path, mode|0o700)
		case file.Name == files.Graph:
			newMode = newMode&mode | 0o600
			err = writeFile(filepath.Join(dir, modelfile.BinaryName), mode|0o600, func(to *os.File) error {
				_, err := to.Write(content.Graph)
				return errors.Join(err, to.Sync())
			})
		case partOf(file) != graph && content.replaces(file):
			newMode = newMode&mode | 0o600
		default:
			err = writeFile(path, mode|0o600, func(to *os.File) error { return errors.Join(readInto(ctx, to, files.Path(file.Name)), to.Sync()) })
		}
		if err != nil {
			return err
		}
	}
	written, err := content.writeNew(dir)
	for _, name := range written {
		err = errors.Join(err, finish(filepath.Join(dir, name), newMode))
	}
	return cmp.Or(err, ctx.Err())
}

// finish sets the mode of a file that has been written, and syncs it to disk.
func finish(path string, mode os.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
}
