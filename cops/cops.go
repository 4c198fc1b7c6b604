// Package cops holds the sources of the native kernels, and builds them with the machine's C++
// compiler. Building needs neither TensorFlow nor its headers.
package cops

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/opbridge-go/opbridge/internal/locate"
)

// The file names of the libraries.
const (
	LibraryName     = "libopbridge_ops.so"
	CUDALibraryName = "libopbridge_ops_cuda.so"
)

// The patterns leave out editors' backups, which would change the hash.
//
//go:embed src/flags.bzl src/*/*.h src/*/*.cc src/*/*.cu
var embedded embed.FS

// sources is the folder src. Reading embedded files cannot fail.
var sources, _ = fs.Sub(embedded, "src")

// SourceHash identifies the sources, compiler flags included. A library's manifest records it.
func SourceHash() string { return sourceHash() }

// The hash is that of sha256sum's listing of the files, so that Bazel can compute it too.
var sourceHash = sync.OnceValue(func() string {
	listing := sha256.New()
	for _, name := range sourceFiles("*.bzl", "*/*") {
		content, _ := fs.ReadFile(sources, name)
		_, _ = fmt.Fprintf(listing, "%x  %s\n", sha256.Sum256(content), name)
	}
	return hex.EncodeToString(listing.Sum(nil)[:8])
})

// sourceFiles returns the sources that match any of the patterns, in order of name.
func sourceFiles(patterns ...string) []string {
	var names []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(sources, pattern)
		names = append(names, matches...)
	}
	slices.Sort(names)
	return names
}

// CacheDir returns the folder in the user's cache for libraries built from these sources.
// It may not exist.
func CacheDir() (string, error) {
	cache, err := locate.CacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "lib", SourceHash()), nil
}
