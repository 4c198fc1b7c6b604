// Package doctor examines the machine's TensorFlow, its GPU and opbridge's ops,
// and says what is wrong.
package doctor

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/locate"
	"github.com/opbridge-go/opbridge/internal/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// Findings is the loader's report, and what else bears on it.
type Findings struct {
	*loader.Report
	// Shadowed lists the runtimes that come after the one in use.
	Shadowed []locate.Runtime `json:"shadowed"`
	GPUBuild bool             `json:"gpu_build"`
	// GPUPresent says that the machine has an NVIDIA GPU.
	GPUPresent bool `json:"gpu_present"`
	// MissingCUDA lists the libraries that a GPU build cannot find.
	MissingCUDA []string `json:"missing_cuda,omitempty"`
	// Packages lists the folders that `opbridge install` filled for this runtime.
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
func Examine() (*Findings, error) {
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
	// Only a GPU build has kernels for the GPU that compute anything.
	kernels, err := tf.Kernels("MatMul")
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
		GPUBuild:   slices.ContainsFunc(kernels, func(k *tfpb.KernelDef) bool { return k.GetDeviceType() == "GPU" }),
		GPUPresent: locate.HasGPU(),
		Packages:   append([]string{}, locate.PackageDirs(tf.Version)...),
	}
	if f.GPUBuild {
		framework, _ := capi.Linker{}.Loaded("libtensorflow_framework.so.2")
		f.MissingCUDA = missingCUDA(runtimes[0].Include, searchPath(tf.Path, framework))
	}
	f.Problems = gpuProblems(f)
	return f, err
}
