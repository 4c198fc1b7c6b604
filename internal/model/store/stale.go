package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

const (
	// unusedLife is how long an unused copy is kept, such as one made for another version of TensorFlow.
	unusedLife = 30 * 24 * time.Hour
	// keptReleased is how many of the copies that this process has closed are kept when it
	// writes a new one. A service that moves from version to version thus does not fill the
	// disk, and one that only shuts down keeps all for its next start.
	keptReleased = 2
)

// removeStale discards the copies beside stage that are of no more use. It runs before a new copy is put there.
func removeStale(stage *cache.Stage, current record) {
	superseded := holds.released[:max(0, len(holds.released)-keptReleased)]
	holds.released = holds.released[len(superseded):]
	root := filepath.Dir(stage.Dir)
	entries, _ := os.ReadDir(root) // what is missed now goes next time
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		// This skips staging folders, which have no record at their top.
		info, err := os.Stat(filepath.Join(dir, recordName))
		if err == nil && (slices.Contains(superseded, dir) || time.Since(info.ModTime()) > unusedLife || outlivedItsSource(dir, current)) {
			discardUnheld(stage, dir)
		}
	}
}

func outlivedItsSource(dir string, current record) bool {
	r, err := readRecord(dir)
	if err != nil {
		return true
	}
	_, err = os.Stat(string(r.Source))
	return errors.Is(err, fs.ErrNotExist) || bytes.Equal(r.Source, current.Source) && r.Version != current.Version
}

// discardUnheld discards a copy, unless some process holds it. If that fails, the copy stays until next time.
func discardUnheld(stage *cache.Stage, dir string) {
	// Check our own holds first: on NFS, a process's own locks do not block it.
	if holds.byDir[dir] != nil {
		return
	}
	lock := flock.New(filepath.Join(dir, recordName), flock.SetFlag(os.O_RDWR))
	if unheld, _ := lock.TryLock(); unheld {
		_ = stage.Discard(dir)
	}
	_ = lock.Close()
}
