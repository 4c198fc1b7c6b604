package cops

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// TensorFlow is an installed runtime to build the GPU kernels for.
type TensorFlow struct {
	// Version is what its TF_Version returns.
	Version string
	// IncludeDir holds its C++ headers, and LibDir its libtensorflow_framework.so.2.
	IncludeDir, LibDir string
}

// BuildCUDA compiles the GPU library as [Build] does the CPU one, beside which it must lie. It uses
// TensorFlow's C++ ABI, so it serves only the given runtime. Building needs no GPU.
//
// The compiler is $NVCC, or else nvcc from $PATH or /usr/local/cuda. Unless $NVCC carries -arch or
// -gencode, the library has code for every major GPU architecture that nvcc knows.
func BuildCUDA(ctx context.Context, outDir string, target TensorFlow) (path string, err error) {
	if err := sys.NeedLinux("building the kernels"); err != nil {
		return "", err
	}
	header := filepath.Join(target.IncludeDir, "tensorflow/core/framework/op_kernel.h")
	if _, err := os.Stat(header); err != nil || target.IncludeDir == "" {
		return "", fmt.Errorf("the TensorFlow in %s has no C++ headers; use Google's wheel: "+
			"`opbridge install --gpu tensorflow==%s`", target.LibDir, target.Version)
	}
	nvcc, err := findNVCC()
	if err != nil {
		return "", err
	}
	build := func(work workspace) error { return work.buildCUDA(ctx, nvcc, target) }
	if outDir == "" {
		return produceCached(CUDALibraryName, nvcc.with(target.Version, target.LibDir), build)
	}
	return produce(outDir, CUDALibraryName, build)
}

// namesGPUs matches nvcc's flags that choose GPU architectures, in their short and long forms.
var namesGPUs = regexp.MustCompile(`^(-arch|-gencode|--gpu-architecture|--generate-code)(=|$)`)

func findNVCC() (command, error) {
	nvcc, err := findTool("NVCC", "install the CUDA toolkit", "nvcc", "/usr/local/cuda/bin/nvcc")
	if err != nil {
		return nil, err
	}
	// The machine's own compiler matches the machine's libstdc++, which one that came with nvcc may not.
	cxx, err := findCXX()
	if err != nil {
		return nil, err
	}
	nvcc = nvcc.with("-ccbin", cxx[0])
	if !slices.ContainsFunc(nvcc[1:], namesGPUs.MatchString) {
		nvcc = nvcc.with("-arch=all-major")
	}
	return nvcc, nil
}

func (w workspace) buildCUDA(ctx context.Context, nvcc command, target TensorFlow) error {
	if err := w.define("tf_version.h", "OPBRIDGE_TF_VERSION", target.Version); err != nil {
		return err
	}
	// nvcc hands its arguments to a shell and splits them at commas, so it sees only these names.
	for name, path := range map[string]string{
		"include": target.IncludeDir, locate.Framework: filepath.Join(target.LibDir, locate.Framework),
	} {
		path, err := filepath.Abs(path)
		if err == nil {
			err = os.Symlink(path, filepath.Join(w.dir, name))
		}
		if err != nil {
			return err
		}
	}
	nvcc = nvcc.with(w.flags.CUDA...)
	var objects []string
	var jobs []command
	for _, source := range w.flags.CUDASources {
		objects = append(objects, source+".o")
		jobs = append(jobs, nvcc.with("-I.", "-isystem", "include", "-c", source, "-o", source+".o"))
	}
	if err := w.runAll(ctx, jobs); err != nil {
		return err
	}
	_, err := w.run(ctx, nvcc.with(w.flags.CUDALink...).with(objects...).
		with("-L.", "-l:"+locate.Framework, "-o", CUDALibraryName))
	return err
}
