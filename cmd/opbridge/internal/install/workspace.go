package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

// workspace is the right to change the cache, and a stage inside it.
type workspace struct {
	*cache.Stage
	lock *flock.Flock
}

// productName is the folder in the stage that publish moves into place.
const productName = "product"

// begin waits for other installers. The kernel releases the lock of one that was killed.
func (in *Installer) begin(ctx context.Context) (*workspace, error) {
	unwritable := func(err error) error {
		return fmt.Errorf("cannot write the cache; set XDG_CACHE_HOME to move it: %w", err)
	}
	if err := os.MkdirAll(in.cache, 0o755); err != nil {
		return nil, unwritable(err)
	}
	lock := flock.New(filepath.Join(in.cache, ".lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(in.progress, "Waiting for another installation to finish")
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the cache: %w", err)
	}
	stage, err := cache.NewStage(in.cache)
	if err != nil {
		return nil, errors.Join(unwritable(err), lock.Close())
	}
	work := &workspace{stage, lock}
	if err := os.Mkdir(work.product(), 0o755); err != nil {
		work.end()
		return nil, unwritable(err)
	}
	return work, nil
}

func (w *workspace) product() string { return w.Path(productName) }

// clear empties the product, for another try.
func (w *workspace) clear() error {
	return errors.Join(os.RemoveAll(w.product()), os.Mkdir(w.product(), 0o755))
}

// publish makes the product appear at target, in place of what was there.
func (w *workspace) publish(target string) error { return w.Replace(productName, target) }

// link points a symbolic link at target, in one step.
func (w *workspace) link(target, link string) error {
	const name = "link"
	if err := os.Symlink(target, w.Path(name)); err != nil {
		return err
	}
	return w.Publish(name, link)
}

func (w *workspace) end() {
	w.Close()
	_ = w.lock.Close()
}
