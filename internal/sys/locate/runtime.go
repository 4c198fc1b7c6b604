package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

// ErrNoRuntime means that a search found no TensorFlow that Go can use.
var ErrNoRuntime = errors.New("no TensorFlow runtime")

// Installation is a copy of TensorFlow on disk.
type Installation struct {
	// Library is the file to open: one of APILibraries.
	Library string `json:"library"`
	// Include is the folder of its headers, or "" if it has none.
	Include string `json:"include,omitempty"`
	// Source says in words where it was found.
	Source string `json:"source"`
}

// The sources that come before the cache.
const (
	fromVariable    = "OPBRIDGE_TF"
	fromLibraryPath = "LD_LIBRARY_PATH"
	FromBundle      = "the bundle beside the program"
	fromSystem      = "the system's library folders"
)

// Runtimes returns the runtimes on this machine, each once, best first:
// OPBRIDGE_TF, LD_LIBRARY_PATH, the program's bundle, the system's library folders,
// the default in the cache, then the active conda or virtual environment. It never
// searches the working directory.
//
// The error wraps ErrNoRuntime if there is none, or if OPBRIDGE_TF names a folder
// without one: a mistyped setting must not select another TensorFlow.
func Runtimes() ([]Installation, error) {
	if err := sys.NeedLinux("using TensorFlow"); err != nil {
		return nil, err
	}
	var found runtimeList
	if dir := os.Getenv("OPBRIDGE_TF"); dir != "" {
		chosen, err := At(dir)
		if err != nil {
			return nil, fmt.Errorf("OPBRIDGE_TF: %w", err)
		}
		chosen.Source = fromVariable
		found = append(found, chosen)
	}
	found.search(fromLibraryPath, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")))
	found.search(FromBundle, libraryFolders(Bundle()))
	found.search(fromSystem, SystemFolders())
	if link, err := cache.Dir(cache.Runtimes, DefaultLink); err == nil {
		// Following the link now keeps a process on one runtime if the default moves.
		if prefix, err := filepath.EvalSymlinks(link); err == nil {
			found.search("opbridge's cache", libraryFolders(prefix))
		}
	}
	found.search("the active conda environment", libraryFolders(os.Getenv("CONDA_PREFIX")))
	found.search("the active virtual environment", libraryFolders(os.Getenv("VIRTUAL_ENV")))
	if len(found) == 0 {
		return nil, fmt.Errorf("%w found: run `opbridge install tensorflow`, or set OPBRIDGE_TF to one that you have",
			ErrNoRuntime)
	}
	return found, nil
}

// Unshadow says, as a clause, what to do for the cache's default runtime to be the one that is
// used, whichever that is now or will be. It returns "" if nothing comes before it.
func Unshadow() string {
	link, _ := cache.Dir(cache.Runtimes, DefaultLink) // with no cache, nothing can be installed
	var steps []string
	// These would also supply the framework library of a runtime that OPBRIDGE_TF names.
	var onPath, inSystem runtimeList
	onPath.search(fromLibraryPath, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")))
	for _, other := range onPath {
		if dir := filepath.Dir(other.Library); dir != filepath.Join(link, "lib") {
			steps = append(steps, "take "+dir+" out of LD_LIBRARY_PATH")
		}
	}
	inSystem.search(fromSystem, append(libraryFolders(Bundle()), SystemFolders()...))
	switch chosen := os.Getenv("OPBRIDGE_TF"); {
	case filepath.Clean(chosen) == link:
	case len(inSystem) > 0:
		steps = append(steps, "set OPBRIDGE_TF to "+link)
	case chosen != "":
		steps = append(steps, "unset OPBRIDGE_TF")
	}
	return strings.Join(steps, " and ")
}

// At returns the runtime in dir, which is a prefix or its lib folder, a Python
// environment, an unpacked wheel or site-packages, or the tensorflow folder in one.
func At(dir string) (Installation, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Installation{}, err
	}
	if _, err := os.Stat(dir); err != nil {
		return Installation{}, fmt.Errorf("%w: %w", ErrNoRuntime, err)
	}
	var found runtimeList
	found.search(dir, libraryFolders(dir))
	if len(found) == 0 {
		return Installation{}, fmt.Errorf("%w in %s: want a folder with lib/%s, or a wheel of TensorFlow 2.12 or later, with tensorflow/%s",
			ErrNoRuntime, dir, CLibrary, WheelLibrary)
	}
	return found[0], nil
}

// libraryFolders lists where under root a runtime's libraries may lie.
func libraryFolders(root string) []string {
	if !filepath.IsAbs(root) {
		return nil
	}
	lib := filepath.Join(root, "lib")
	folders := []string{lib, filepath.Join(root, "lib64"), root, filepath.Join(root, "tensorflow")}
	for _, python := range Subfolders(lib) {
		folders = append(folders, filepath.Join(python, "site-packages", "tensorflow"))
	}
	return folders
}

type runtimeList []Installation

// search appends each folder's runtime, unless it is listed under another path.
// Relative folders, the empty one included, would depend on the working directory.
func (l *runtimeList) search(source string, folders []string) {
	for _, dir := range folders {
		if !filepath.IsAbs(dir) {
			continue
		}
		for _, name := range APILibraries {
			library := filepath.Join(dir, name)
			info, err := os.Stat(library)
			if err != nil || info.IsDir() {
				continue
			}
			if !slices.ContainsFunc(*l, func(r Installation) bool { return isFile(r.Library, info) }) {
				*l = append(*l, Installation{Library: library, Include: headers(dir), Source: source})
			}
			break
		}
	}
}

func isFile(path string, want os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, want)
}

// headers finds the include folder of a wheel, a prefix or a multiarch prefix.
func headers(libraryFolder string) string {
	for _, relative := range []string{"include", "../include", "../../include"} {
		dir := filepath.Join(libraryFolder, relative)
		if _, err := os.Stat(filepath.Join(dir, "tensorflow", "c", "c_api.h")); err == nil {
			return dir
		}
	}
	return ""
}
