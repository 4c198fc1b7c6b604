package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/sys/folder"
)

// File is a file or a folder of a model. Links are followed, since model caches are made of them.
type File struct {
	// Name is its path in the model's folder, with forward slashes.
	Name string
	// Info is nil for a link that leads nowhere.
	Info fs.FileInfo
	// Err says why it cannot be copied, or is nil.
	Err error
}

// listing is the state of a model's files at one moment.
type listing struct {
	// Files holds each folder ahead of what is in it.
	Files []File
	// links holds the symbolic links on the way to the files, by absolute path. Their
	// identity and times show even a link that was repointed and then put back.
	links []File
}

var (
	errCycle   = errors.New("a link that leads back to itself: remove it")
	errSpecial = errors.New("which is neither a file nor a folder: move it out of the model")
)

// loadedNames are the files and folders that the scope Loaded covers.
var loadedNames = []string{modelfile.BinaryName, modelfile.TextName, "variables", "assets", "assets.extra"}

func (v *View) list() listing {
	l := lister{view: v, seen: map[string]bool{}}
	if v.root == nil {
		l.add(v.Graph, nil)
		return l.listing
	}
	names := loadedNames
	if v.scope == Everything {
		others, err := modelfile.Companions(v.Path())
		if err != nil {
			return listing{Files: []File{{Name: ".", Err: err}}}
		}
		names = append([]string{v.Graph}, others...)
	}
	root, _ := os.Stat(v.Path()) // after an error root is nil, which fails the check below
	if !os.SameFile(root, v.root) {
		return listing{}
	}
	for _, name := range names {
		l.add(name, []fs.FileInfo{root})
	}
	return l.listing
}

type lister struct {
	listing
	view *View
	// seen holds the names of the links.
	seen map[string]bool
}

// add lists a file, or a folder and all in it. above holds the folders on the way, to catch a cycle.
func (l *lister) add(name string, above []fs.FileInfo) {
	file, at := File{Name: name}, l.view.Path(name)
	file.Info, file.Err = os.Lstat(at)
	if errors.Is(file.Err, fs.ErrNotExist) {
		return
	}
	isLink := file.Err == nil && file.Info.Mode()&fs.ModeSymlink != 0
	if isLink {
		l.addLinks(filepath.Join(l.view.Dir, name))
		file.Info, file.Err = os.Stat(at)
	}
	var inner []string
	switch {
	case file.Err != nil || file.Info.Mode().IsRegular():
	case !file.Info.IsDir():
		file.Err = escape.Errorf("cannot copy %s, %w", at, errSpecial)
	case isLink && (containsFile(above, file.Info) || isAbove(file.Info, l.view.Dir)):
		// Drop Info: it describes a folder outside the model, whose changes must not count as the model's.
		file.Info, file.Err = nil, escape.Errorf("cannot copy %s, %w", at, errCycle)
	default:
		inner, file.Err = modelfile.List(at)
	}
	l.Files = append(l.Files, file)
	for _, entry := range inner {
		l.add(path.Join(name, entry), append(above, file.Info))
	}
}

func containsFile(infos []fs.FileInfo, info fs.FileInfo) bool {
	return slices.ContainsFunc(infos, func(other fs.FileInfo) bool { return os.SameFile(other, info) })
}

// isAbove reports whether a folder is on the path to dir.
func isAbove(info fs.FileInfo, dir string) bool {
	for ; ; dir = filepath.Dir(dir) {
		if other, err := os.Stat(dir); err == nil && os.SameFile(other, info) {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// addLinks lists the links in a path, and those in what they point to.
func (l *lister) addLinks(at string) {
	for ; at != l.view.Dir && at != filepath.Dir(at); at = filepath.Dir(at) {
		target, err := os.Readlink(at)
		if err != nil || l.seen[at] {
			continue
		}
		info, _ := os.Lstat(at) // after an error info is nil, which differs from any real version
		l.links, l.seen[at] = append(l.links, File{Name: at, Info: info}), true
		if !filepath.IsAbs(target) {
			parent, _ := filepath.EvalSymlinks(filepath.Dir(at))
			target = filepath.Join(parent, target)
		}
		l.addLinks(filepath.Clean(target))
	}
}

func (l listing) lastChange() (last time.Time) {
	for _, file := range slices.Concat(l.Files, l.links) {
		if file.Info != nil && folder.ChangeTime(file.Info).After(last) {
			last = folder.ChangeTime(file.Info)
		}
	}
	return last
}

// differsFrom returns the name of the first file that is not the same in another listing, or "".
func (l listing) differsFrom(other listing) string {
	then, now := slices.Concat(l.Files, l.links), slices.Concat(other.Files, other.links)
	for i, file := range then {
		if i == len(now) || file.Name != now[i].Name || !sameVersion(file.Info, now[i].Info) {
			return file.Name
		}
	}
	if len(now) > len(then) {
		return now[len(then)].Name
	}
	return ""
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && folder.ChangeTime(a).Equal(folder.ChangeTime(b))
}
