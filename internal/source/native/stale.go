package native

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// stale returns the refusal of a library that was built from other sources, and so may have bugs that are fixed in ours.
func stale(lib *abi.Library) *abi.Warning {
	command := "opbridge build"
	if lib.Manifest.TensorFlow != "" {
		command += " --cuda"
	}
	dir := filepath.Dir(lib.Path)
	remedy := fmt.Sprintf("Replace it with what `%s --out %s` makes", command, dir)
	if dir == locate.Bundle() {
		remedy = "Run `opbridge bundle` again"
	}
	return &abi.Warning{
		Code: abi.StaleLibrary, Library: lib.Path,
		Message: fmt.Sprintf("%s is from another version of opbridge: its kernels are %.16s, and this program's are %s",
			lib.Path, lib.Manifest.SourceHash, SourceHash),
		Remedy: remedy + ", with the opbridge command of this program's version.",
	}
}

// inProcess returns the loaded library that has one of our sonames, marked as Present, and with a refusal only if it is
// stale. It returns nil if there is none, or if the file on disk is no longer the one that was loaded.
func inProcess(soname string) *plan.Library {
	path, ok := linker.Process{}.Loaded(soname)
	if !ok {
		return nil
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil || !slices.Contains(linker.MappedFiles(), resolved) {
		return nil
	}
	file, err := abi.Open(path)
	if err != nil || file.Manifest == nil {
		return nil
	}
	lib := &plan.Library{Path: file.Path, Kind: kindOf(file), Ops: file.Manifest.Ops, Present: true}
	if file.Manifest.SourceHash != SourceHash {
		lib.Refusal = stale(file)
		lib.Refusal.Message += "; the program loaded it itself, and TensorFlow cannot unload it"
		lib.Refusal.Remedy += " Then restart the program."
	}
	return lib
}
