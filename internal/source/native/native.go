// Package native finds and checks our own kernel libraries. They need no trial.
// It knows nothing of how they are built.
package native

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/cuda"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

// The file names of the libraries.
const (
	LibraryName     = "libopbridge_ops.so"
	CUDALibraryName = "libopbridge_ops_cuda.so"
)

const rebuild = "Run `opbridge build`, or put a built " + LibraryName + " in a folder on OPBRIDGE_LIBRARY_PATH."

// Source finds the libraries that fit one runtime.
type Source struct {
	Runtime abi.Runtime
	// Force overrides the compatibility matrix.
	Force bool
	// Path holds the folders to search before the executable's and the cache.
	Path []string

	// checked caches the offer for each file, so that a refusal which is recorded on it later is not lost.
	checked map[string]*plan.Library
	// linked is the offer of the kernels in the program, once it is made.
	linked *plan.Library
}

// CacheDir returns the folder in the user's cache for libraries built from this program's sources.
func CacheDir() (string, error) { return cache.Dir(cache.Libraries, SourceHash) }

// Describe returns the offer of a library that has a manifest and has passed the checks of package abi.
func Describe(lib *abi.Library, cautions []*abi.Warning) *plan.Library {
	offer := &plan.Library{Path: lib.Path, Kind: kindOf(lib), Package: lib.Package, Ops: lib.Manifest.Ops, Cautions: cautions}
	switch {
	case lib.Manifest.SourceHash != SourceHash:
		offer.Refusal = stale(lib)
	case lib.Manifest.NVCC != "":
		offer.Refusal = checkGPUs(lib, cuda.Ask())
	}
	return offer
}

func kindOf(lib *abi.Library) plan.Kind {
	if lib.Manifest.TensorFlow != "" {
		return plan.CUDA
	}
	return plan.Native
}

// check judges, once, a file that should be one of our libraries.
func (s *Source) check(path string) *plan.Library {
	if s.checked == nil {
		s.checked = map[string]*plan.Library{}
	}
	if s.checked[path] == nil {
		s.checked[path] = s.judge(path)
	}
	return s.checked[path]
}

func (s *Source) judge(path string) *plan.Library {
	refused := func(refusal *abi.Warning) *plan.Library { return &plan.Library{Path: path, Refusal: refusal} }
	lib, err := abi.Open(path)
	var refusal *abi.Warning
	if errors.As(err, &refusal) {
		refusal.Remedy = strings.TrimSuffix(refusal.Remedy, ".") + " (`opbridge build` makes one)."
		return refused(refusal)
	}
	// This comes before the check for a manifest, since missing symbols are the more useful error.
	verdict := abi.Check(lib, s.Runtime, linker.Process{}, s.Force)
	if verdict.Refusal != nil {
		return refused(verdict.Refusal)
	}
	if lib.Manifest == nil {
		return refused(&abi.Warning{
			Code: abi.InvalidLibrary, Library: path, Remedy: rebuild, Message: path + " is not opbridge's library: it has no manifest",
		})
	}
	return Describe(lib, verdict.Cautions)
}

// fileOf returns the file of our CPU library: the given one, or else one that the program loaded itself.
func fileOf(lib *plan.Library) (path string, ok bool) {
	if lib != nil {
		return lib.Path, true
	}
	return linker.Process{}.Loaded(LibraryName)
}

// CUDA returns the GPU kernels that lie beside the CPU ones, or nil. If the program has itself
// loaded a stale CUDA library, it returns that one, marked as Present.
func (s *Source) CUDA(beside *plan.Library) *plan.Library {
	if lib := inProcess(CUDALibraryName); lib != nil && lib.Refusal != nil {
		return lib
	}
	path, ok := fileOf(beside)
	if !ok {
		return nil
	}
	dir := filepath.Dir(path)
	if beside != nil && beside.Linked {
		dir = s.cudaFolder()
	}
	lib := s.check(filepath.Join(dir, CUDALibraryName))
	if lib.Refusal == nil && lib.Kind != plan.CUDA {
		lib.Refusal = &abi.Warning{Code: abi.InvalidLibrary, Library: lib.Path, Message: lib.Path + " holds no GPU kernels"}
	}
	if lib.Refusal == nil || lib.Refusal.Code == abi.GPUMismatch || lib.Refusal.Code == abi.StaleLibrary {
		return lib
	}
	if lib.Refusal.Code == abi.LibraryNotFound {
		return nil
	}
	lib.Refusal.Remedy = "Run `opbridge build --cuda` with this TensorFlow, or remove the file."
	return lib
}

// SetThreads sets the thread count of our CPU library, if one is loaded.
func SetThreads(lib *plan.Library, count int) error {
	if lib != nil && lib.Linked {
		linked().SetThreads(count)
		return nil
	}
	const symbol = "opbridge_set_threads"
	path, ok := fileOf(lib)
	if !ok {
		return nil
	}
	address := linker.Find(path, symbol)
	if address == 0 {
		return fmt.Errorf("%s has no %s; rebuild it with `opbridge build`", path, symbol)
	}
	purego.SyscallN(address, uintptr(count))
	return nil
}
