// Package doctor examines the machine's TensorFlow, its GPU and opbridge's ops,
// and says what is wrong.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/loader"
)

// Findings is the loader's report, and what else bears on it.
type Findings struct {
	*loader.Report
	// Shadowed lists the runtimes that come after the one in use.
	Shadowed []locate.Installation `json:"shadowed"`
	GPUBuild bool                  `json:"gpu_build"`
	// GPUPresent says that the machine has an NVIDIA GPU.
	GPUPresent bool `json:"gpu_present"`
	// MissingCUDA lists the libraries that a GPU build cannot open.
	MissingCUDA []string `json:"missing_cuda,omitempty"`
	// Packages lists the folders that `opbridge install` filled for this runtime, and the
	// .dist-info folders of the packages with op libraries in its Python environment.
	Packages []string `json:"packages"`
	// Problems are those that are not among the loader's warnings.
	Problems []Problem `json:"problems"`
}

// Problem is something that works worse than the user may think.
type Problem struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// Examine loads TensorFlow and registers the ops, as a service would. It starts no
// session, so it claims no GPU. Findings come with the error if TensorFlow loaded.
func Examine(ctx context.Context) (*Findings, error) {
	runtimes, err := locate.Runtimes()
	if err != nil {
		return nil, err
	}
	tf, err := capi.Open()
	if err != nil {
		for _, other := range runtimes[1:] {
			err = fmt.Errorf("%w\nIt shadows %s (%s)", err, other.Library, other.Source)
		}
		return nil, err
	}
	gpuBuild, err := loadcheck.IsGPUBuild(tf)
	if err != nil {
		return nil, err
	}
	report, err := loader.RegisterAll(loader.WithLogger(slog.New(slog.DiscardHandler)))
	if report == nil {
		return nil, err
	}
	f := &Findings{
		Report:     report,
		Shadowed:   runtimes[1:],
		GPUBuild:   gpuBuild,
		GPUPresent: locate.HasGPU(),
		Packages:   []string{},
	}
	prefix, _ := filepath.EvalSymlinks(filepath.Dir(filepath.Dir(tf.Path))) // TensorFlow was just loaded from it
	var failed []unopened
	if f.GPUBuild {
		failed = tryCUDA(prefix, runtimes[0].Include, tf.LoadLibrary)
	}
	for _, library := range failed {
		f.MissingCUDA = append(f.MissingCUDA, library.name)
	}
	f.Problems = gpuProblems(f, prefix, failed)
	for _, pkg := range tf.Build().Packages(true) {
		err = errors.Join(err, f.addPackage(ctx, pkg))
	}
	return f, err
}

// addPackage lists a package, and makes it a problem if none of its libraries can load.
func (f *Findings) addPackage(ctx context.Context, pkg locate.Package) error {
	f.Packages = append(f.Packages, pkg.Path())
	tried, err := loadcheck.Package(ctx, pkg.Path())
	if err != nil || tried.Loadable > 0 {
		return err
	}
	refusal := tried.Refusals[0]
	if slices.ContainsFunc(f.Warnings, func(w loader.Warning) bool { return w.Message == refusal.Message }) {
		return nil
	}
	problem := Problem{fmt.Sprintf("the package %s cannot load: %s: %s", pkg.Name, refusal.Code, refusal.Message), refusal.Remedy}
	if pkg.Info == "" {
		problem.Remedy += " If no model needs it, run `opbridge uninstall " + pkg.Name + "`."
	}
	f.Problems = append(f.Problems, problem)
	return nil
}
