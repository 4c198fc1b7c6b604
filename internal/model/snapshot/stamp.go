package snapshot

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/opbridge-go/opbridge/internal/sys/folder"
)

// Stamp is the state of the files that loading would read in a folder, even if the model there is incomplete.
// A folder that cannot be read has an empty Stamp.
type Stamp struct {
	// Dir is the folder, with no link in its path.
	Dir  string
	root fs.FileInfo
	listing
}

// StampOf returns a folder's Stamp. Unlike Take, it does not wait for the files to settle.
func StampOf(dir string) Stamp {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Stamp{Dir: dir}
	}
	held, err := folder.Hold(resolved)
	if err != nil {
		return Stamp{Dir: resolved}
	}
	v := &View{Snapshot: &Snapshot{Dir: resolved}, held: held}
	defer v.Close()
	if v.root, err = os.Stat(v.Path()); err != nil {
		return Stamp{Dir: resolved}
	}
	return Stamp{resolved, v.root, v.list()}
}

// Equal reports whether nothing has changed between two stamps.
func (s Stamp) Equal(other Stamp) bool {
	return s.Dir == other.Dir && s.differsFrom(other.listing) == ""
}

// Changed returns when a file last changed or, if there is none, the folder.
func (s Stamp) Changed() time.Time {
	if len(s.Files) == 0 && s.root != nil {
		return folder.ChangeTime(s.root)
	}
	return s.lastChange()
}
