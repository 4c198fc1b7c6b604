package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// workspace is the right to change the cache, and a scratch folder inside it.
// Work is assembled there and published by renaming, so nobody sees half of it.
type workspace struct {
	dir  string
	lock *flock.Flock
}

// begin waits for other installers. The kernel releases the lock of one that was
// killed, and what it left is removed here.
func (in *Installer) begin(ctx context.Context) (*workspace, error) {
	if err := os.MkdirAll(in.cache, 0o755); err != nil {
		return nil, fmt.Errorf("cannot write the cache; set XDG_CACHE_HOME to move it: %w", err)
	}
	work := &workspace{dir: filepath.Join(in.cache, ".staging"), lock: flock.New(filepath.Join(in.cache, ".lock"))}
	locked, err := work.lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(in.progress, "Waiting for another installation to finish")
		_, err = work.lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the cache: %w", err)
	}
	if err := errors.Join(os.RemoveAll(work.dir), os.MkdirAll(work.product(), 0o755)); err != nil {
		work.end()
		return nil, err
	}
	return work, nil
}

// product is the folder that publish moves into place.
func (w *workspace) product() string { return filepath.Join(w.dir, "product") }

// publish makes the product appear at target, whole, in place of what was there.
// A process that has the old files open keeps them.
func (w *workspace) publish(target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	old := filepath.Join(w.dir, "replaced")
	if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(w.product(), target); err != nil {
		_ = os.Rename(old, target)
		return err
	}
	return nil
}

// link points a symbolic link at target, in one step.
func (w *workspace) link(target, link string) error {
	staged := filepath.Join(w.dir, "link")
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, staged)); err != nil {
		return err
	}
	return os.Rename(staged, link)
}

// end cannot fail in a way that matters: the next begin cleans up as well.
func (w *workspace) end() {
	_ = os.RemoveAll(w.dir)
	_ = w.lock.Close()
}
