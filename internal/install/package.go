package install

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/locate"
)

// Package installs a wheel's op libraries for one version of TensorFlow, in place of
// any other release of that package. Unless the request names a version, it takes
// the release that fits. It never installs TensorFlow, or any other dependency.
func (in *Installer) Package(ctx context.Context, r Request, tf *capi.Runtime) (Result, error) {
	version, err := abi.ParseVersion(tf.Version)
	if err != nil {
		return Result{}, fmt.Errorf("cannot tell what fits %s: %w", tf.Path, err)
	}
	fmt.Fprintf(in.progress, "Installing for TensorFlow %s (%s)\n", tf.Version, tf.Source)
	if r.Wheel == "" && r.Specifier == "" {
		if r.Specifier, err = abi.Release(r.Package, version); err != nil {
			if r.Package == "tensorflow-addons" {
				return Result{}, fmt.Errorf("%w. You need none: opbridge provides Addons' ops itself", err)
			}
			return Result{}, fmt.Errorf("%w. To change runtime, run `opbridge install tensorflow==VERSION`", err)
		}
	}
	work, err := in.begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer work.end()
	w, err := in.fetch(ctx, work, r)
	if err != nil {
		return Result{}, err
	}
	defer w.close()
	if w.holdsTensorFlow() {
		return Result{}, fmt.Errorf("%s holds a TensorFlow of its own, and a process can have only one; "+
			"to use it as the runtime, download it and give its path to `opbridge install`", w.file)
	}
	libraries, err := unpackOpLibraries(ctx, w, work.product())
	if err != nil {
		return Result{}, err
	}
	result := Result{
		Package: w.name, Version: w.version, Libraries: libraries,
		Dir: filepath.Join(in.cache, locate.PackagesFolder, tf.Version, w.name),
	}
	if err := work.publish(result.Dir); err != nil {
		return Result{}, err
	}
	result.Notes = refusals(result, abi.Runtime{Version: version, Path: tf.Path, Source: tf.Source})
	return result, nil
}

// refusals says now, rather than at a service's start, which libraries will not load.
func refusals(installed Result, tf abi.Runtime) []string {
	var refused []*abi.Warning
	for _, file := range installed.Libraries {
		if library, err := abi.Open(filepath.Join(installed.Dir, file)); err == nil && library.Kind == abi.OpLibrary {
			if refusal := abi.Check(library, tf, capi.Linker{}, false).Refusal; refusal != nil {
				refused = append(refused, refusal)
			}
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("this TensorFlow cannot load %d of the %d libraries; the first: %v",
		len(refused), len(installed.Libraries), refused[0])}
}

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
		return nil, fmt.Errorf("%s holds no TensorFlow op library for Linux, so there is nothing to install", w.file)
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
