// Package store keeps rewritten copies of models, and writes whole ones to a folder of the user's choice.
//
// A copy is named by a hash of what it is made from, so processes agree on the name without
// coordinating, and a later start finds it without rewriting anything. Each process holds a shared
// lock on the copies that it has not closed, and only a copy that nobody holds is ever removed.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

// Copy is a hold on a stored copy. The copy is not removed before Close.
type Copy struct {
	Dir string
	// Notes are the Content.Notes that were given to Put.
	Notes []byte
	// Unmixable says that a change to the source cannot alter what loads from Dir. Every file is
	// copied, except perhaps the checkpoint's data, which TensorFlow checks against the copied index.
	Unmixable bool

	key    *Key
	closed bool
}

// holds tracks the copies that this process holds. It is global so that each copy needs only
// one lock, and so that the lock of a Copy that is never closed is not garbage collected.
var holds = struct {
	sync.Mutex
	byDir map[string]*hold
	// released lists the folders that were held and no longer are, oldest first.
	released []string
}{byDir: map[string]*hold{}}

type hold struct {
	lock  *flock.Flock
	count int
}

// replaceLock swaps in a newer lock. If a damaged copy was written again, the old lock is on a deleted file.
func (h *hold) replaceLock(lock *flock.Flock) {
	if h.lock != nil {
		_ = h.lock.Close() // nothing was written, so nothing can be lost
	}
	h.lock = lock
}

// roots lists the places for copies, best first. A container with a read-only root still has the last.
var roots = []func() (string, error){
	func() (string, error) { return cache.Dir(cache.Models) },
	func() (string, error) { return cache.Temporary(os.TempDir()) },
	func() (string, error) { return cache.Temporary("/dev/shm") },
}

// inFirstRoot calls try with the copy's folder under each of roots, until one call returns a Copy.
func (k *Key) inFirstRoot(try func(dir string) (*Copy, error)) (*Copy, error) {
	holds.Lock()
	defer holds.Unlock()
	var failures []error
	for _, find := range roots {
		root, err := find()
		if err == nil && modelfile.IsPattern(root) {
			err = fmt.Errorf("TensorFlow would read %s as a pattern", root)
		}
		var held *Copy
		if err == nil {
			held, err = try(filepath.Join(root, k.name))
		}
		if held != nil || errors.Is(err, snapshot.ErrChanged) {
			return held, err
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// Find returns the copy, or nil if there is no intact one.
func (k *Key) Find() *Copy {
	held, _ := k.inFirstRoot(func(dir string) (*Copy, error) { return k.hold(dir), nil }) // Put says what is wrong with a folder
	return held
}

// Put writes the copy, in the user's cache or else a temporary folder.
func (k *Key) Put(ctx context.Context, content Content) (*Copy, error) {
	return k.inFirstRoot(func(dir string) (*Copy, error) {
		stage, err := cache.NewStage(filepath.Dir(dir))
		if err != nil {
			return nil, err
		}
		defer stage.Close()
		removeStale(stage, k.record())

		const name = "copy"
		if err := k.write(ctx, stage.Path(name), content); err != nil {
			return nil, err
		}
		// Publish fails if dir exists. Then either another process was faster, or the copy there is damaged and is replaced.
		err = stage.Publish(name, dir)
		held := k.hold(dir)
		if held == nil && err != nil {
			err = stage.Replace(name, dir)
			held = k.hold(dir)
		}
		if held == nil {
			return nil, errors.Join(err, fmt.Errorf("%s was removed or changed as it was written", dir))
		}
		return held, nil
	})
}

// hold keeps others from removing the copy in a folder. It returns nil if that is not intact.
func (k *Key) hold(dir string) *Copy {
	lock := flock.New(filepath.Join(dir, recordName), flock.SetFlag(os.O_RDONLY))
	_ = lock.RLock() // on failure, either the record is missing, which is caught below, or locks do not work, so nobody removes copies
	r, err := readRecord(dir)
	if err != nil || r.Version != k.version || !r.isIntact(dir) {
		_ = lock.Close()
		return nil
	}
	h := holds.byDir[dir]
	if h == nil {
		h = &hold{}
		holds.byDir[dir] = h
	}
	h.count++
	h.replaceLock(lock)
	holds.released = slices.DeleteFunc(holds.released, func(other string) bool { return other == dir })
	markUsed(dir)
	return &Copy{Dir: dir, Notes: r.Notes, Unmixable: r.Unmixable, key: k}
}

func markUsed(dir string) {
	_ = os.Chtimes(filepath.Join(dir, recordName), time.Time{}, time.Now()) // a read-only cache still works
}

// Share returns another hold on the copy. After Close, the copy may be gone.
func (c *Copy) Share() (*Copy, error) {
	holds.Lock()
	defer holds.Unlock()
	if !c.closed {
		shared := *c
		holds.byDir[c.Dir].count++
		return &shared, nil
	}
	if again := c.key.hold(c.Dir); again != nil {
		return again, nil
	}
	return nil, fmt.Errorf("the model's copy in %s was closed, and is gone: prepare the model again", c.Dir)
}

// Close releases the hold. The copy stays for the next start, unless its source has changed. It can be repeated.
func (c *Copy) Close() {
	holds.Lock()
	defer holds.Unlock()
	if c.closed {
		return
	}
	c.closed = true
	h := holds.byDir[c.Dir]
	if h.count--; h.count > 0 {
		return
	}
	h.replaceLock(nil)
	delete(holds.byDir, c.Dir)
	if files, err := c.key.files.Open(); err == nil {
		files.Close()
		markUsed(c.Dir)
		holds.released = append(holds.released, c.Dir)
	} else if stage, err := cache.NewStage(filepath.Dir(c.Dir)); err == nil {
		discardUnheld(stage, c.Dir)
		stage.Close()
	}
}
