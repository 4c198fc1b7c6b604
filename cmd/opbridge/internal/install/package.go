package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	_ "github.com/opbridge-go/opbridge/ops" // fills the catalog
)

// Package installs a wheel's op libraries for one build of TensorFlow, in place of
// any other release of that package. Unless the request names a version, it takes
// the release that fits. It never installs TensorFlow, or any other dependency.
//
// It fails if none of the libraries can load. A release that the request names is then
// installed all the same, for loading by force, unless it would replace one that loads.
func (in *Installer) Package(ctx context.Context, r Request, tf *capi.TensorFlow) (Result, error) {
	version, err := abi.ParseVersion(tf.Version)
	if err != nil {
		return Result{}, fmt.Errorf("cannot tell what fits %s: %w", tf.Path, err)
	}
	fmt.Fprintf(in.progress, "Installing for TensorFlow %s (%s)\n", tf.Version, tf.Source)
	named := r.Wheel != "" || r.exactVersion() != ""
	if r.Wheel == "" && r.Specifier == "" {
		r.Specifier, err = abi.Release(r.Package, version)
		if err != nil {
			return Result{}, fmt.Errorf("%w. %s", err, noReleaseRemedy(r.Package))
		}
	}
	return in.installPackage(ctx, r, tf.Build(), named)
}

func noReleaseRemedy(pkg string) string {
	const command = "`opbridge install tensorflow --for MODEL`"
	switch {
	case plan.IsFrom(catalog.Lookup(forest.Predict), pkg):
		return "You need none for most models: opbridge provides its ops itself. For the others, run " + command
	case slices.ContainsFunc(catalog.All(), func(op *catalog.Op) bool { return plan.IsFrom(op, pkg) }):
		return "You need none: opbridge provides its ops itself"
	}
	return "To get a TensorFlow that a model's packages fit, run " + command
}

// UnloadableError says that none of a release's libraries can load.
type UnloadableError struct {
	// Release is its name and version.
	Release, TensorFlow string
	// Outcome says what became of it.
	Outcome string
	// Refusal is that of its first library.
	Refusal *abi.Warning
}

func (e *UnloadableError) Error() string {
	return fmt.Sprintf("%s cannot load on TensorFlow %s, and %s:\n%v", e.Release, e.TensorFlow, e.Outcome, e.Refusal)
}

func (e *UnloadableError) Unwrap() error { return e.Refusal }

func (in *Installer) installPackage(ctx context.Context, r Request, tf locate.Build, keepUnloadable bool) (Result, error) {
	work, err := in.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer work.end()
	staged, err := in.stageBestRelease(ctx, work, r, tf)
	if err != nil {
		return Result{}, err
	}
	if staged.Loadable > 0 {
		return staged.Result, work.publish(staged.Dir)
	}
	unloadable := &UnloadableError{staged.Package + " " + staged.Version, tf.Version, "was not installed", staged.Refusals[0]}
	switch {
	case !keepUnloadable:
	case in.hasLoadable(ctx, tf, staged.Package):
		unloadable.Outcome = "was not installed in place of the release that can"
	default:
		unloadable.Outcome = "is installed to no effect (`opbridge uninstall " + staged.Package + "` removes it)"
		return staged.Result, errors.Join(work.publish(staged.Dir), unloadable)
	}
	return Result{}, unloadable
}

func (in *Installer) hasLoadable(ctx context.Context, tf locate.Build, name string) bool {
	return slices.ContainsFunc(tf.Packages(false), func(pkg locate.Package) bool {
		if pkg.Name != name {
			return false
		}
		tried, err := in.tryPackage(ctx, pkg.Path())
		return err == nil && tried.Loadable > 0
	})
}

// stagedRelease is a release whose libraries are the workspace's product.
type stagedRelease struct {
	Result
	loadcheck.Outcome
	wantedTF pydist.Specifier
}

func (in *Installer) stageRelease(ctx context.Context, work *workspace, r Request, tf locate.Build) (*stagedRelease, error) {
	w, err := in.fetch(ctx, work, r)
	if err != nil {
		return nil, err
	}
	defer w.close()
	if w.holdsTensorFlow() {
		return nil, fmt.Errorf("%s holds a TensorFlow of its own, and a process can have only one; "+
			"to use it as the runtime, download it and give its path to `opbridge install`", w.file)
	}
	if err := work.clear(); err != nil {
		return nil, err
	}
	staged := &stagedRelease{wantedTF: w.wantedTF, Result: Result{
		Package: w.name, Version: w.version, Dir: filepath.Join(in.cache, cache.Packages, tf.Folder(), w.name),
	}}
	staged.Libraries, err = unpackOpLibraries(ctx, w, work.product())
	if err != nil {
		return nil, err
	}
	staged.Outcome, err = in.tryPackage(ctx, work.product())
	if err != nil {
		return nil, err
	}
	for _, warning := range slices.Concat(staged.Refusals, staged.Cautions) {
		warning.Message = strings.ReplaceAll(warning.Message, work.product()+"/", "")
		warning.Remedy = strings.ReplaceAll(warning.Remedy, work.product(), staged.Dir)
	}
	if staged.Loadable > 0 && len(staged.Refusals) > 0 {
		staged.Notes = append(staged.Notes, "some of its libraries cannot load here, which matters only to a model with their ops: "+
			staged.Refusals[0].Error())
	}
	if len(staged.Cautions) > 0 {
		staged.Notes = append(staged.Notes, staged.Cautions[0].Error())
	}
	return staged, nil
}

var errNoOpLibrary = errors.New("no TensorFlow op library for Linux")

// unpackOpLibraries keeps the wheel's layout, which the libraries' search paths rely
// on, and its metadata, from which the loader learns their release.
func unpackOpLibraries(ctx context.Context, w *wheel, dir string) ([]string, error) {
	written, err := w.unpack(ctx, dir, func(member string) string {
		if locate.IsSharedObject(member) || isMetadata(member) {
			return member
		}
		return ""
	})
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(written, isMetadata)
	kept, err := opLibraries(w, dir, candidates)
	if err != nil {
		return nil, err
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s holds %w, so there is nothing to install", w.file, errNoOpLibrary)
	}
	for _, file := range candidates {
		if !slices.Contains(kept, file) {
			if err := os.Remove(filepath.Join(dir, file)); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// opLibraries picks the op libraries among the files under dir, and what they need.
func opLibraries(w *wheel, dir string, files []string) ([]string, error) {
	libraries := map[string]*abi.Library{}
	for _, file := range files {
		library, err := w.openLibrary(filepath.Join(dir, file))
		if err != nil {
			return nil, err
		}
		libraries[file] = library
	}
	kept := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return libraries[file].Kind != abi.OpLibrary })
	for i := 0; i < len(kept); i++ {
		for _, file := range files {
			if slices.Contains(libraries[kept[i]].Needed, path.Base(file)) && !slices.Contains(kept, file) {
				kept = append(kept, file)
			}
		}
	}
	slices.Sort(kept)
	return kept, nil
}
