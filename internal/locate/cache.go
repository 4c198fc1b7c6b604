// Package locate knows where TensorFlow runtimes and installed op libraries lie.
// It only reads folders: it opens no library and runs no program.
package locate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The cache's layout, which package install writes. Names that start with a dot
// are work in progress.
const (
	// RuntimesFolder holds one prefix, with lib/ and include/, per runtime.
	RuntimesFolder = "runtimes"
	// DefaultLink, in RuntimesFolder, is a symbolic link to the default runtime.
	DefaultLink = "default"
	// PackagesFolder holds op libraries, as TF-VERSION/PACKAGE/.
	PackagesFolder = "packages"
)

// CacheDir returns opbridge's folder in the user's cache. It may not exist.
func CacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w", err)
	}
	return filepath.Join(dir, "opbridge"), nil
}

// PackageDirs returns, in order of name, the folders of op libraries that
// `opbridge install PACKAGE` stored for a TensorFlow version, given as TF_Version
// reports it. Each is laid out like its unpacked wheel, and named after its package.
func PackageDirs(tfVersion string) []string {
	cache, err := CacheDir()
	if err != nil || tfVersion == "" {
		return nil
	}
	return subfolders(filepath.Join(cache, PackagesFolder, tfVersion))
}

// subfolders lists the visible folders in dir; one that cannot be read has none.
func subfolders(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var folders []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}
