package loader

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/locate"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// loadCUDA loads our GPU kernels if they lie beside the CPU ones. The ops work
// without them, so a refusal is a warning in every mode.
func (j *job) loadCUDA(dir string) {
	if process.cuda == nil {
		lib, refusal := j.checkOwn(filepath.Join(dir, cops.CUDALibraryName))
		if refusal == nil {
			refusal = j.open(lib.Library)
		}
		if refusal != nil {
			if refusal.Code != abi.LibraryNotFound {
				refusal.Remedy = "Run `opbridge build --cuda` with this TensorFlow, or remove the file."
				j.warn(refusal)
			}
			return
		}
		lib.keep(&process.cuda)
	}
	for _, caution := range process.cuda.cautions {
		j.warn(caution)
	}
}

// checkGPU warns a process that can use a GPU of our ops that cannot.
func (j *job) checkGPU() {
	// With our GPU kernels loaded, only a model can say whether the other ops matter.
	if j.mode == Fallback || j.required == nil && process.cuda != nil {
		return
	}
	var onCPU []string
	for _, op := range j.report.Ops {
		ours := catalog.Lookup(op.Name)
		if ours != nil && ours.Native && (j.required == nil || j.required[op.Name]) &&
			!slices.ContainsFunc(op.Kernels, func(k Kernel) bool { return k.Device == "GPU" }) {
			onCPU = append(onCPU, op.Name)
		}
	}
	if onCPU == nil || !j.canUseGPU() {
		return
	}
	subject, remedy := "opbridge's ops", "Run `opbridge convert` on the model, which puts stock GPU ops in their place."
	if j.required != nil {
		subject = strings.Join(onCPU, ", ")
	}
	if process.cuda == nil {
		remedy = "Run `opbridge build --cuda` for gelu, mish and gather_tree, or `opbridge convert` on the model for any op."
	}
	j.warn(&Warning{
		Code: abi.CPUOnly, Ops: onCPU, Remedy: remedy,
		Message: fmt.Sprintf("%s will run on the CPU, with a copy from and to the GPU at each call", subject),
	})
}

// canUseGPU answers without starting a session, which would claim the GPU's memory.
func (j *job) canUseGPU() bool {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && (visible == "" || visible[0] == '-') || !locate.HasGPU() {
		return false
	}
	stock, _ := j.kernels("Tanh") // on an error, stay silent
	return slices.ContainsFunc(stock, func(k *tfpb.KernelDef) bool { return k.GetDeviceType() == "GPU" })
}
