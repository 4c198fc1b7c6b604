package loader

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/kernels"
	"github.com/opbridge-go/opbridge/internal/trial"
)

const rebuild = "Run `opbridge build`, or put a built " + cops.LibraryName + " in a folder on OPBRIDGE_LIBRARY_PATH."

// loaded is a library that is in the process.
type loaded struct {
	*abi.Library
	ops []string
	// cautions are repeated in each report.
	cautions []*Warning
	// subject is set for a foreign library.
	subject *trial.Subject
}

// stale reports whether one of our libraries is built from other sources than this program.
func (lib *loaded) stale() bool { return lib.Manifest.SourceHash != cops.SourceHash() }

// keep records one of our libraries, now loaded, in its place in the process.
func (lib *loaded) keep(place **loaded) {
	if lib.stale() {
		lib.cautions = append(lib.cautions, staleWarning(lib.Library, "so it may lack fixes and ops"))
	}
	lib.ops, *place = lib.Manifest.Ops, lib
}

// provideNative loads our library if some op needs it. It returns the problems
// that may leave an op without a native kernel.
func (j *job) provideNative(names []string) (problems []*Warning, err error) {
	needed := false
	for _, name := range names {
		if op := catalog.Lookup(name); !needed && op.Native {
			if needed, err = j.lacks(name, op); err != nil {
				return nil, err
			}
		}
	}
	if needed && process.own == nil {
		problems = j.loadOwn()
	}
	path, inProcess := capi.Linker{}.Loaded(cops.LibraryName)
	if process.own != nil {
		path, inProcess = process.own.Path, true
		problems = append(problems, j.heed(process.own)...)
	}
	if !inProcess {
		return problems, nil
	}
	j.loadCUDA(filepath.Dir(path))
	if j.threads != nil {
		err = capi.SetKernelThreads(path, *j.threads)
	}
	return problems, err
}

// heed reports the cautions of one of our libraries, except that it is stale, which it returns.
func (j *job) heed(lib *loaded) (stale []*Warning) {
	for _, caution := range lib.cautions {
		if caution.Code == abi.StaleLibrary {
			stale = append(stale, caution)
		} else {
			j.warn(caution)
		}
	}
	return stale
}

// loadOwn loads the first fit library that is built from our sources or, failing
// that, the first fit one from other sources. It returns what it passed over.
func (j *job) loadOwn() (problems []*Warning) {
	dirs := j.searchPath()
	var stale []*loaded
	for _, dir := range slices.Concat(dirs, olderBuilds()) {
		lib, refusal := j.checkOwn(filepath.Join(dir, cops.LibraryName))
		if refusal == nil && lib.stale() {
			stale = append(stale, lib)
			continue
		}
		if refusal == nil {
			if refusal = j.openCurrent(lib.Library); refusal == nil {
				// What was put ahead of it in the path was meant to be used.
				for _, passed := range stale {
					problems = append(problems, staleWarning(passed.Library, "so "+lib.Path+" is used instead"))
				}
				lib.keep(&process.own)
				return problems
			}
		}
		if refusal.Code != abi.LibraryNotFound && slices.Contains(dirs, dir) {
			problems = append(problems, refusal)
		}
		if refusal.Code == abi.VersionMismatch {
			return problems // every copy would say the same
		}
	}
	for _, lib := range stale {
		refusal := j.open(lib.Library)
		if refusal == nil {
			lib.keep(&process.own)
			return problems
		}
		problems = append(problems, refusal)
	}
	if problems == nil {
		problems = append(problems, &Warning{
			Code: abi.LibraryNotFound, Library: cops.LibraryName, Remedy: rebuild,
			Message: fmt.Sprintf("%s is not in %s", cops.LibraryName, strings.Join(dirs, " or ")),
		})
	}
	return problems
}

// openCurrent loads a library that is built from our sources. The kernels of the
// ops that it is the first to define are then known without asking, which
// would take TensorFlow a millisecond for each.
func (j *job) openCurrent(lib *abi.Library) *Warning {
	undefined := slices.DeleteFunc(catalog.Names(), func(name string) bool {
		return !slices.Contains(lib.Manifest.Ops, catalog.Lookup(name).Name()) || j.tf.OpDef(name) != nil
	})
	if refusal := j.open(lib); refusal != nil {
		return refusal
	}
	for _, name := range undefined {
		if j.tf.OpDef(name) != nil {
			j.known[name] = kernels.Of(name, catalog.Lookup(name), nativePriority)
		}
	}
	return nil
}

// checkOwn judges a file that should be one of our libraries. Those need no trial.
func (j *job) checkOwn(path string) (*loaded, *Warning) {
	lib, err := abi.Open(path)
	var refusal *Warning
	if errors.As(err, &refusal) {
		refusal.Remedy = strings.TrimSuffix(refusal.Remedy, ".") + " (`opbridge build` makes one)."
		return nil, refusal
	}
	// A file that cannot link says more by its symbols than by its lack of a manifest.
	verdict := abi.Check(lib, j.report.Runtime, capi.Linker{}, j.force)
	if verdict.Refusal != nil {
		return nil, verdict.Refusal
	}
	if lib.Manifest == nil {
		return nil, &Warning{
			Code: abi.InvalidLibrary, Library: path, Remedy: rebuild,
			Message: path + " is not opbridge's library: it has no manifest",
		}
	}
	return &loaded{Library: lib, cautions: verdict.Cautions}, nil
}

func staleWarning(lib *abi.Library, effect string) *Warning {
	return &Warning{
		Code: abi.StaleLibrary, Library: lib.Path,
		Message: fmt.Sprintf("%s is built from other sources (%.16s) than this program (%s), %s",
			lib.Path, lib.Manifest.SourceHash, cops.SourceHash(), effect),
		Remedy: "Replace it: run `opbridge build` from the release of opbridge that this program uses.",
	}
}

// searchPath returns the folders that may hold our library. Relative ones count
// only if the user named them: an empty entry is not the working directory.
func (j *job) searchPath() (dirs []string) {
	add := func(dir string, err error) {
		if err == nil && dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range j.libraryPath {
		if filepath.Base(dir) == cops.LibraryName {
			dir = filepath.Dir(dir)
		}
		if dir != "" {
			add(filepath.Abs(dir))
		}
	}
	executable, err := os.Executable()
	add(filepath.Dir(executable), err)
	add(cops.CacheDir())
	return dirs
}

// olderBuilds returns the cache's folders for other sources, newest first, so
// that a library built before an upgrade serves until it is rebuilt.
func olderBuilds() (dirs []string) {
	current, err := cops.CacheDir()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(current)) // there may be no cache
	built := map[string]time.Time{}
	for _, entry := range entries {
		dir := filepath.Join(filepath.Dir(current), entry.Name())
		if info, err := os.Stat(filepath.Join(dir, cops.LibraryName)); err == nil && dir != current {
			dirs, built[dir] = append(dirs, dir), info.ModTime()
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return built[b].Compare(built[a]) })
	return dirs
}
