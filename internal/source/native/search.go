package native

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// Find returns the first fit library, or nil, and the refusals of those that it passed over.
// A program with the kernels linked in needs no file, and looks for none.
//
// No library can displace one that the program has loaded itself. So Find then
// returns that one, as Present, and the only refusal is its own, if it is stale.
func (s *Source) Find() (found *plan.Library, problems []*abi.Warning) {
	if lib := inProcess(LibraryName); lib != nil {
		if lib.Refusal != nil {
			problems, lib.Refusal = append(problems, lib.Refusal), nil
		}
		return lib, problems
	}
	if linked != nil {
		return s.offerLinked()
	}
	dirs := s.searchPath()
	for _, dir := range dirs {
		switch lib := s.check(filepath.Join(dir, LibraryName)); {
		case lib.Refusal == nil:
			return lib, problems
		case lib.Refusal.Code == abi.VersionMismatch:
			return nil, append(problems, lib.Refusal) // any other copy would be refused for the same reason
		case lib.Refusal.Code != abi.LibraryNotFound:
			problems = append(problems, lib.Refusal)
		}
	}
	if problems == nil {
		problems = append(problems, &abi.Warning{
			Code: abi.LibraryNotFound, Library: LibraryName, Remedy: rebuild,
			Message: fmt.Sprintf("%s is not in %s", LibraryName, strings.Join(dirs, " or ")),
		})
	}
	return nil, problems
}

// searchPath returns the folders that may hold our library. Relative ones count
// only if the user named them: an empty entry is not the working directory.
func (s *Source) searchPath() (dirs []string) {
	add := func(dir string, err error) {
		if err == nil && dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range s.Path {
		if filepath.Base(dir) == LibraryName {
			dir = filepath.Dir(dir)
		}
		if dir != "" {
			add(filepath.Abs(dir))
		}
	}
	executable, err := os.Executable()
	add(filepath.Dir(executable), err)
	add(locate.Bundle(), nil)
	add(CacheDir())
	return dirs
}
