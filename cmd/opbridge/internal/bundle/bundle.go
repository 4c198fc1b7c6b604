// Package bundle gathers what a service needs at run time into one folder beside it.
package bundle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/source/native"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Request says what to bundle.
type Request struct {
	// Dir is the service's folder.
	Dir    string
	Models []string
	// NoKernels leaves out the CPU library.
	NoKernels bool
}

// Result describes a bundle.
type Result struct {
	Dir        string `json:"dir"`
	Bytes      int64  `json:"bytes"`
	TensorFlow string `json:"tensorflow"`
	// Kernels names our libraries in it, and Packages other people's.
	Kernels  []string `json:"kernels,omitempty"`
	Packages []string `json:"packages,omitempty"`
	// System names the libraries that it takes from the machine that runs it.
	System []string `json:"system"`
	Notes  []string `json:"notes,omitempty"`
}

// gathering is a bundle that has been decided in part, and not written.
type gathering struct {
	Result
	tf       *capi.TensorFlow
	contents contents
}

// Write makes a bundle. It takes the place of an earlier one whole, or not at all.
func Write(ctx context.Context, request Request) (Result, error) {
	dir, err := filepath.Abs(request.Dir)
	if err != nil {
		return Result{}, err
	}
	tf, err := capi.Open()
	if err != nil {
		return Result{}, err
	}
	g := &gathering{Result: Result{Dir: filepath.Join(dir, locate.BundleName), TensorFlow: tf.Version}, tf: tf, contents: contents{}}
	if err := g.addRuntime(); err != nil {
		return Result{}, err
	}
	slices.Sort(g.System)
	kernelDir, err := g.addKernels(ctx, !request.NoKernels)
	if err != nil {
		return Result{}, err
	}
	for _, model := range request.Models {
		if err := g.addNeedsOf(ctx, model, kernelDir); err != nil {
			return Result{}, err
		}
	}
	g.Bytes, err = g.contents.publish(ctx, g.Dir)
	if err != nil {
		return Result{}, fmt.Errorf("cannot write the bundle: %w", err)
	}
	g.Notes = append(g.Notes, checkPrograms(dir)...)
	return g.Result, nil
}

// addKernels takes the libraries that the loader would, and builds the CPU one if
// there is none. It returns the CPU library's folder, or "" if that is left out.
func (g *gathering) addKernels(ctx context.Context, withCPU bool) (dir string, err error) {
	version, _ := abi.ParseVersion(g.tf.Version) // zero counts as untested
	source := &native.Source{
		Runtime: abi.Runtime{Version: version, Path: g.tf.Path}, Path: filepath.SplitList(os.Getenv("OPBRIDGE_LIBRARY_PATH")),
	}
	add := func(path string) {
		g.contents.addFile(filepath.Base(path), path)
		g.Kernels = append(g.Kernels, filepath.Base(path))
	}
	lib, _ := source.Find()
	switch {
	case !withCPU:
	case lib != nil:
		dir = filepath.Dir(lib.Path)
		add(lib.Path)
	default:
		path, err := cops.Build(ctx, "")
		if err != nil {
			return "", fmt.Errorf("cannot build the kernels; if the service imports cops/linked, give --no-kernels: %w", err)
		}
		dir, lib = filepath.Dir(path), nil
		add(path)
	}
	if cuda := source.CUDA(lib); cuda != nil && cuda.Refusal != nil {
		g.Notes = append(g.Notes, "the GPU kernels are left out: "+cuda.Refusal.Error())
	} else if cuda != nil {
		add(cuda.Path)
	}
	return dir, nil
}

// addNeedsOf prepares a model, and adds each installed package that this takes a library from.
func (g *gathering) addNeedsOf(ctx context.Context, path, kernelDir string) error {
	model, err := savedmodel.Prepare(ctx, path,
		loader.WithMode(loader.Auto), loader.WithLibraryPath(kernelDir), loader.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	defer model.Close()
	if err := loadcheck.Model(ctx, model, []string{"--mode=auto"}, []string{"OPBRIDGE_LIBRARY_PATH=" + kernelDir}); err != nil {
		return err
	}
	for _, pkg := range g.tf.Build().Packages(true) {
		isIn := func(lib loader.Library) bool {
			return pkg.Info == "" && within(lib.Path, pkg.Dir) || pkg.Info != "" && slices.Contains(locate.LibrariesOf(pkg.Info), lib.Path)
		}
		if !slices.Contains(g.Packages, pkg.Name) && slices.ContainsFunc(model.Report.Libraries, isIn) {
			g.Packages = append(g.Packages, pkg.Name)
			err = errors.Join(err, g.addPackage(pkg))
		}
	}
	for _, warning := range model.Report.Warnings {
		// A service with the kernels linked in will look for no file.
		if kernelDir != "" || !strings.HasSuffix(warning.Library, native.LibraryName) {
			g.Notes = append(g.Notes, path+": "+warning.Error())
		}
	}
	if model.Dir != model.SourceDir {
		g.Notes = append(g.Notes, path+" is rewritten as it is prepared, so the service must be able to write to /tmp or /dev/shm")
	}
	return err
}

// addPackage takes from a Python environment only what `opbridge install` would from the wheel.
func (g *gathering) addPackage(pkg locate.Package) error {
	folder := filepath.Join(cache.Packages, g.tf.Version, pkg.Name)
	if pkg.Info == "" {
		return g.contents.addFolder(folder, pkg.Dir)
	}
	for _, file := range append(locate.LibrariesOf(pkg.Info), filepath.Join(pkg.Info, "METADATA")) {
		g.contents.addFile(filepath.Join(folder, strings.TrimPrefix(file, pkg.Dir)), file)
	}
	return nil
}

// within reports whether a file lies under a folder, by way of links or not.
func within(path, dir string) bool {
	relative, err := filepath.Rel(realFolder(dir), realFolder(filepath.Dir(path)))
	return err == nil && filepath.IsLocal(relative)
}

func realFolder(dir string) string {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return dir
	}
	return resolved
}
