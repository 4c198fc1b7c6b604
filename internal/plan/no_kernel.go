package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// rewrittenByTensorFlow lists the ops that need no kernel, since every session replaces them first.
var rewrittenByTensorFlow = []string{"AccumulateNV2", "XlaClusterOutput"}

// hasKernelFor reports whether some device here has a kernel for a use.
func (p *planner) hasKernelFor(use *needs.Use) bool {
	name, def := use.Op(), p.anyDef(use.Op())
	attrs := opdef.Complete(def, use.Node.GetAttr())
	if label := use.Node.GetAttr()["_kernel"]; label != nil {
		attrs["_kernel"] = label
	}
	serves := func(kernel *tfpb.KernelDef) bool {
		return kernels.Serves(kernel, attrs) && p.hasDevice(kernel.GetDeviceType())
	}
	return p.world.facts.Def(name) != nil && slices.ContainsFunc(p.world.facts.SomeKernels(name), serves) ||
		slices.Contains(rewrittenByTensorFlow, name) || slices.ContainsFunc(p.world.kernels(name), serves)
}

func (p *planner) hasDevice(kind string) bool {
	if kind == "GPU" {
		return p.world.gpus() > 0
	}
	// Any other kind is usable: the CPU, a kernel for any device, or the device of a plug-in that the user has loaded.
	return !strings.HasPrefix(kind, "XLA_") && !strings.HasPrefix(kind, "TPU")
}

var pythonOps = []string{"PyFunc", "PyFuncStateless", "EagerPyFunc"}

// isPython reports whether an op calls a function that only the process which built the graph had.
func isPython(name string) bool { return slices.Contains(pythonOps, name) }

const (
	onlyOnGPU = "has kernels only for GPUs, and this process has none that it can use"
	useAGPU   = "Run it on a GPU, with `opbridge install tensorflow --gpu`, or export the model on a machine without one."
)

// absences explains, by name, the stock ops that a CPU build defines and has no kernel for.
var absences = []struct {
	names         *regexp.Regexp
	cause, remedy string
}{
	{regexp.MustCompile(`^BoostedTrees|^IsBoostedTrees`), "lost its kernel after TensorFlow 2.8, and only its definition remains",
		"Use a libtensorflow 2.8, or train the model again, for example with Decision Forests."},
	{regexp.MustCompile(`^(Cudnn|Nccl)|^(CTCLossV2|GenerateBoundingBoxProposals|MaxPoolGradGradWithArgmax|I?R?FFTND)$|` +
		`^SparseMatrix(Add|Mul|Softmax|SoftmaxGrad|Zeros)$`), onlyOnGPU, useAGPU},
	{regexp.MustCompile(`TPU|^(Infeed|Outfeed|XlaSparse)|^(AllToAll|CrossReplicaSum|CollectivePermute)$`), "runs only on a TPU",
		"Export the model outside a TPU strategy."},
	{regexp.MustCompile(`^Xla|^Segment(Max|Min|Prod|Sum)V2$`), "runs only under XLA",
		"Export the model with jit_compile around it and nothing inside that XLA cannot compile, and use TensorFlow 2.13 or later."},
}

// noKernel explains why none of an op's kernels serves a use.
func (p *planner) noKernel(use *needs.Use, def *tfpb.OpDef, list []*tfpb.KernelDef) *abi.Warning {
	name, attrs := use.Op(), opdef.Complete(def, use.Node.GetAttr())
	problem := func(cause, remedy string) *abi.Warning {
		return &abi.Warning{Code: abi.NoKernel, Message: fmt.Sprintf("%s, at %s, %s", name, where(use), cause), Remedy: remedy}
	}
	if isPython(name) {
		return problem("calls a Python function, which a SavedModel does not hold",
			"Export the model with TensorFlow's ops in place of tf.py_function and tf.numpy_function.")
	}
	if slices.ContainsFunc(list, func(k *tfpb.KernelDef) bool { return onGPU(k) && kernels.Serves(k, attrs) }) {
		return problem(onlyOnGPU, useAGPU)
	}
	if slices.ContainsFunc(list, onCPU) {
		var types []string
		for _, attr := range def.GetAttr() {
			if attr.GetType() == "type" {
				types = append(types, attr.GetName()+"="+tensor.TypeName(attrs[attr.GetName()].GetType()))
			}
		}
		return problem("has no kernel here for "+strings.Join(types, ", "),
			"Export the model with a cast to a type that the op supports, such as float32 or int32."+p.newerModelHint())
	}
	for _, absence := range absences {
		if absence.names.MatchString(name) {
			return problem(absence.cause, absence.remedy)
		}
	}
	if p.world.isStock(name) {
		return problem("is defined, but this build of TensorFlow has no kernel for it",
			"Use another build, such as Google's from `opbridge install tensorflow`, or export the model without the op.")
	}
	return problem("is defined, but no library here has a kernel for it", "Also give the library with its kernels: with --library, or loader.WithLibraries.")
}
