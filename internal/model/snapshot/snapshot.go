// Package snapshot ties work on a model to one version of its files, while a
// deployment may repoint its link, rename its folder or overwrite it.
//
// A snapshot copies nothing. It resolves the path once, and notes the identity and the
// change time of each file. Work then reads through a descriptor of the folder, which
// no link or rename affects, and counts only if every file is afterwards as it was noted.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/sys/folder"
)

// ErrChanged is wrapped by the error when a model's files are no longer those of the snapshot.
var ErrChanged = errors.New("changed while it was read")

// Settle is how long the files must have been left alone before they are read. File
// times advance in ticks of up to 10 ms, so a write right after another might not show.
// The wait also catches a copy in progress that is between two files.
var Settle = 50 * time.Millisecond

// Scope says which files of a model's folder a snapshot has.
type Scope int

const (
	// Loaded is what loading reads: the graph, variables/, assets/ and assets.extra/.
	Loaded Scope = iota
	// Everything is all that belongs in a whole copy.
	Everything
)

// Snapshot is one version of a model's files. It is immutable, and holds nothing open.
type Snapshot struct {
	// Dir is the model's folder, with no link in its path, and Graph the name of the graph's file there.
	Dir, Graph string
	scope      Scope
	// root describes Dir. It is nil for a frozen graph, whose folder may hold unrelated files.
	root fs.FileInfo
	listing
}

// View is a snapshot whose folder is held open, for reading.
type View struct {
	*Snapshot
	held *folder.Held
}

// Take snapshots the model that path leads to now. The path is as for modelfile.Find.
func Take(ctx context.Context, path string, scope Scope) (*View, error) {
	graph, err := modelfile.Find(path)
	if err != nil {
		return nil, err
	}
	v := &View{Snapshot: &Snapshot{Graph: filepath.Base(graph), scope: scope}}
	v.Dir, err = filepath.EvalSymlinks(filepath.Dir(graph))
	if err == nil {
		v.held, err = folder.Hold(v.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the model: %w", err)
	}
	if err := v.note(ctx); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

func (v *View) note(ctx context.Context) (err error) {
	if modelfile.IsGraphName(v.Graph) {
		v.root, err = os.Stat(v.Path())
		if err != nil {
			return fmt.Errorf("cannot open the model: %w", err)
		}
	}
	v.listing = v.list()
	wait := timeToSettle(v.lastChange(), time.Now())
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return v.Check()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// timeToSettle returns how long to wait before reading files that last changed at some time.
func timeToSettle(changed, now time.Time) time.Duration {
	quiet := Settle
	if changed.Nanosecond() == 0 {
		quiet += time.Second // this file system counts whole seconds
	}
	// Wait no longer than quiet: a file server's clock may be ahead of ours.
	return min(quiet-now.Sub(changed), quiet)
}

// Open returns a view of the version, if that is still in Dir.
func (s *Snapshot) Open() (*View, error) {
	held, err := folder.Hold(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.changed("its folder")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the model: %w", err)
	}
	v := &View{s, held}
	if err := v.Check(); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// CheckPath returns nil if the path Dir has led to this version ever since the snapshot was taken.
func (s *Snapshot) CheckPath() error {
	v, err := s.Open()
	if err != nil {
		return err
	}
	defer v.Close()
	// The folder may have been moved away and back.
	if now, _ := os.Stat(s.Dir); s.root != nil && !sameVersion(s.root, now) {
		return s.changed("its folder")
	}
	return nil
}

// File returns the path of the graph's file in Dir.
func (s *Snapshot) File() string { return filepath.Join(s.Dir, s.Graph) }

// Has reports whether the version has a file or a folder, named as in Files.
func (s *Snapshot) Has(name string) bool {
	return slices.ContainsFunc(s.Files, func(f File) bool { return f.Name == name && f.Info != nil })
}

func (s *Snapshot) changed(what string) error {
	return escape.Errorf("the model in %s %w (%s): write each version to a new folder, and switch to that with a link", s.Dir, ErrChanged, what)
}

// Path returns the path by which to read a file of the version, or with no name its folder.
func (v *View) Path(name ...string) string { return filepath.Join(v.held.Path, filepath.Join(name...)) }

// Check returns nil if all that has been read through Path is of this version.
func (v *View) Check() error {
	if name := v.differsFrom(v.list()); name != "" {
		return v.changed(name)
	}
	return nil
}

// Outcome returns the error to report for work that read through Path and returned err. A change to the files takes
// priority, since it may have caused err. Paths in the message are rewritten to start with Dir, which the user knows.
func (v *View) Outcome(err error) error {
	if changed := v.Check(); changed != nil {
		return changed
	}
	if err == nil || !strings.Contains(err.Error(), v.Path()) {
		return err
	}
	return &reworded{strings.ReplaceAll(err.Error(), v.Path(), escape.Line(v.Dir)), err}
}

// Close lets go of the folder. It can be repeated.
func (v *View) Close() { v.held.Close() }

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }

func (e *reworded) Unwrap() error { return e.cause }

// maxTries is enough to outlast a deployment that replaces a model in two steps.
const maxTries = 3

// Retry runs work again, a few times, while its error wraps ErrChanged.
func Retry(work func() error) (err error) {
	for range maxTries {
		if err = work(); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return err
}
