package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

// Host is what decides, besides TensorFlow's release, whether a process can run an XlaCallModule.
type Host struct {
	GPU bool
	// XLAFlags is the value of xlamodule.FlagsVariable.
	XLAFlags string
	// Extended says that XLA may have custom calls that are not known here: from a library, or a later release.
	Extended bool
}

// SpanFor returns the releases that can read all the modules that a model runs on a host. It leaves
// out those that no release could run there, and returns an error if the model is of no use without them.
func SpanFor(model *needs.Needs, host Host) (Span, error) {
	span, stopped, cause := Span{}, needs.Entries(nil), (*abi.Warning)(nil)
	for _, use := range model.Uses {
		if !runsModule(use) {
			continue
		}
		if misfit := host.misfit(use); misfit != nil {
			stopped, cause = stopped.With(use.Runs), misfit
		} else {
			span = span.And(spanOf(use))
		}
	}
	if cause == nil || !stopsAll(model, stopped) {
		return span, nil
	}
	cause.Message = escape.Line(cause.Message)
	return span, cause
}

func runsModule(use *needs.Use) bool { return use.Op() == xlamodule.Op && len(use.Runs) > 0 }

func (p *planner) host() Host {
	_, sure := p.world.xla()
	hasLibraries := p.world.library(Foreign) != nil
	return Host{GPU: p.world.gpus() > 0, XLAFlags: p.world.facts.XLAFlags(), Extended: !sure || hasLibraries}
}

// moduleSpan returns the releases that can read the model's modules.
func (p *planner) moduleSpan() Span {
	span, _ := SpanFor(p.request.Model.Needs, p.host()) // faultOfModule reports the cause of any error
	return span
}

// faultOfModule returns why the nodes of a use are XlaCallModules that cannot run here, or nil.
func (p *planner) faultOfModule(use *needs.Use) *fault {
	if !runsModule(use) {
		return nil
	}
	if misfit := p.host().misfit(use); misfit != nil {
		return &fault{misfit, use.Runs}
	}
	span, tf := spanOf(use), p.world.version
	if span.Allows(tf) {
		return nil
	}
	release, _ := p.world.xla()
	cause := fmt.Sprintf("TensorFlow %s cannot read the %s at %s, which has %s, and needs %s",
		tf, xlamodule.Op, where(use), strings.Join(unread(use, release), ", "), span)
	if p.world.def(xlamodule.Op) == nil {
		cause = fmt.Sprintf("TensorFlow %s lacks the stock op %s, and the one at %s needs %s", tf, xlamodule.Op, where(use), span)
	}
	if span.startsAfter(tf) {
		return &fault{&abi.Warning{Code: abi.NeedsNewerRuntime, Message: "this model needs a newer TF: " + cause}, use.Runs}
	}
	return &fault{&abi.Warning{Code: abi.NoKernel, Message: "this model is too old: " + cause}, use.Runs}
}

// adviseOnRelease sets the remedy of the faults whose modules need another release. It picks a release that suits the whole model.
func (p *planner) adviseOnRelease(faults []*fault) {
	for _, f := range faults {
		switch {
		case f.Remedy != "" || !slices.Contains(f.Ops, xlamodule.Op):
		case f.Code == abi.NeedsNewerRuntime:
			span := p.moduleSpan()
			f.Expected, f.Remedy = span.First.String(), p.spanRemedy(span, "an older JAX")
		default:
			f.Remedy = p.spanRemedy(p.moduleSpan(), "a newer JAX")
		}
	}
}

// unread names the parts of a node that a release cannot read. It ignores the StableHLO version that a module
// declares: TensorFlow does not check that, and most modules use nothing so new.
func unread(use *needs.Use, release xlarelease.Release) (parts []string) {
	if version := use.Node.GetAttr()["version"]; version != nil && !release.TakesModuleVersion(version.GetI()) {
		parts = append(parts, fmt.Sprint("version ", version.GetI()))
	}
	if use.Module == nil {
		return parts
	}
	if i := slices.IndexFunc(use.Module.Terms, func(term string) bool { return !release.ReadsTerm(term) }); i >= 0 {
		parts = append(parts, use.Module.Terms[i]+" of "+use.Module.Producer)
	}
	return parts
}

// spanOf returns the releases that can read a node. If none in the table can, it assumes that a later release can.
func spanOf(use *needs.Use) (span Span) {
	reads := func(release xlarelease.Release) bool { return len(unread(use, release)) == 0 }
	last := xlarelease.Newest
	for last >= xlarelease.Oldest && !reads(last) {
		last--
	}
	if last < xlarelease.Oldest {
		return Span{First: xlarelease.Newest + 1}
	}
	first := last
	for first > xlarelease.Oldest && reads(first-1) {
		first--
	}
	if first > xlarelease.Oldest {
		span.First = first
	}
	if last < xlarelease.Newest {
		span.Last = last
	}
	return span
}

// misfit returns why no release could run a node on the host, or nil.
func (h Host) misfit(use *needs.Use) *abi.Warning {
	problem := func(cause, remedy string) *abi.Warning {
		return &abi.Warning{
			Code: abi.NoKernel, Ops: []string{xlamodule.Op}, Remedy: remedy,
			Message: fmt.Sprintf("%s, at %s, %s", xlamodule.Op, where(use), cause),
		}
	}
	platforms := textsOf(use, "platforms")
	forGPU := slices.Contains(platforms, "CUDA") || slices.Contains(platforms, "ROCM")
	fits := len(platforms) == 0 || slices.Contains(platforms, "CPU") || forGPU && h.GPU
	if !fits && xlamodule.ChecksPlatform(h.XLAFlags) && !slices.Contains(textsOf(use, "disabled_checks"), "platform") {
		cause := "was exported only for " + strings.Join(platforms, " and ") + ", and this process has no such device that it can use"
		remedy := `Export the model again with "cpu" among jax2tf's native_serialization_platforms.`
		if slices.Contains(platforms, "CUDA") {
			remedy += " Or run it on an NVIDIA GPU, with `opbridge install tensorflow --gpu`."
		}
		return problem(cause, remedy)
	}
	if calls := h.lackingCalls(use.Module, platforms); len(calls) > 0 {
		return problem("makes custom calls that TensorFlow does not have: "+strings.Join(calls, ", "),
			"Export the model without them. JAX makes such calls for linear algebra, callbacks and kernels of one's own: "+
				"do that work with TensorFlow's ops, outside the converted function.")
	}
	return nil
}

func textsOf(use *needs.Use, attr string) (texts []string) {
	for _, text := range use.Node.GetAttr()[attr].GetList().GetS() {
		texts = append(texts, string(text))
	}
	return texts
}

var (
	// jaxCPUCalls and jaxOtherCalls match the routines that only JAX's own libraries have.
	jaxCPUCalls   = regexp.MustCompile(`^(lapack_|blas_|(dynamic_)?ducc_fft|pocketfft|cpu_csr_|xla_(ffi_)?(partitioned_)?python_cpu_callback)`)
	jaxOtherCalls = regexp.MustCompile(`^((cu|hip)(solver|blas|sparse)?_|xla_(ffi_)?(partitioned_)?python_gpu_callback|tpu_custom_call|mosaic_gpu)`)
	// xlaCalls matches the forms of name that TensorFlow and XLA use for the calls which they
	// handle themselves, such as ApproxTopK, Sharding, mhlo.erf and tf.call_tf_function.
	xlaCalls = regexp.MustCompile(`^[A-Z_]|[.$]|^xla|^(shape_assertion|annotate_device_placement|control_dep)$`)
)

// lackingCalls returns the custom calls in a module that XLA will certainly reach, and does not have. Calls in a conditional are
// not certain: its condition may be constant, as in lax.platform_dependent, and XLA then drops the other branches.
func (h Host) lackingCalls(module *xlamodule.Module, platforms []string) (lacking []string) {
	if module == nil {
		return nil
	}
	for _, call := range module.Calls {
		if jaxCPUCalls.MatchString(call) || jaxOtherCalls.MatchString(call) || !h.Extended && !xlaCalls.MatchString(call) {
			lacking = append(lacking, call)
		}
	}
	// A module for several platforms has each one's routine in a branch, and the CPU takes its own.
	if len(platforms) > 1 && slices.Contains(platforms, "CPU") && !h.GPU {
		lacking = append(lacking, slices.DeleteFunc(slices.Clone(module.BranchCalls), func(call string) bool { return !jaxCPUCalls.MatchString(call) })...)
	}
	return lacking
}
