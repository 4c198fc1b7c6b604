package loader

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Warning says what is wrong and what to do about it. Package abi lists the codes.
type Warning = abi.Warning

// Report says what provides each op. It reflects TensorFlow's registry when
// the call returns, so it also shows libraries that the program loaded itself.
type Report struct {
	Runtime abi.Runtime `json:"runtime"`
	Mode    Mode        `json:"mode"`
	// Ops lists the custom ops, in order of name.
	Ops []Op `json:"ops"`
	// Libraries lists those that the loader has loaded, in this call or before.
	Libraries []Library `json:"libraries"`
	// Missing lists the ops given to Require that nothing provides.
	Missing []string `json:"missing,omitempty"`
	// Unused lists a model's ops that nothing provides, and that it can never reach.
	Unused []string `json:"unused,omitempty"`
	// Rewrites lists how the copy that savedmodel.Prepare made differs from the model.
	Rewrites []Rewrite `json:"rewrites,omitempty"`
	// Fusion is set if savedmodel.Prepare was asked to optimise.
	Fusion *Fusion `json:"fusion,omitempty"`
	// Warnings lists those of this call, including any that were logged before.
	Warnings []Warning `json:"warnings"`
}

// Op is a custom op that is registered.
type Op struct {
	Name string `json:"name"`
	// Provider is that of the kernel with the highest priority.
	Provider Provider `json:"provider"`
	// Library is the provider's file, if the loader loaded it.
	Library string `json:"library,omitempty"`
	// Reason says why it is this provider.
	Reason string `json:"reason"`
	// Kernels lists those that nodes will get.
	Kernels []Kernel `json:"kernels"`
}

// Kernel is an op's implementation for one device and set of types.
type Kernel struct {
	Device string `json:"device"`
	// Types lists the types that it takes, by attribute. An attribute that is not listed may have any type.
	Types    map[string][]string `json:"types,omitempty"`
	Provider Provider            `json:"provider"`
}

// Provider is a source of kernels. Of those present, the first listed wins.
type Provider string

// The providers.
const (
	// ProviderForeign is someone else's library.
	ProviderForeign Provider = Provider(plan.ProviderForeign)
	// ProviderNative is our library.
	ProviderNative Provider = Provider(plan.ProviderNative)
	// ProviderFallback is our Go code.
	ProviderFallback Provider = Provider(plan.ProviderFallback)
)

// Library is a loaded op library.
type Library struct {
	Path string `json:"path"`
	// Package is the wheel that it came in, if that is known.
	Package *abi.Package `json:"package,omitempty"`
	// Ops lists the ops that it defines or has kernels for.
	Ops []string `json:"ops"`
}

// Rewrite is one change to a model.
type Rewrite struct {
	// Ops lists the ops concerned, if it is about some.
	Ops []string `json:"ops,omitempty"`
	// Change says what was done, and Reason why.
	Change string `json:"change"`
	Reason string `json:"reason"`
}

// Op returns the entry for an op, and whether there is one.
func (r *Report) Op(name string) (Op, bool) {
	i := slices.IndexFunc(r.Ops, func(op Op) bool { return op.Name == name })
	if i < 0 {
		return Op{}, false
	}
	return r.Ops[i], true
}

// ReportOf is only for opbridge's own packages. It turns their internal result into a Report, and nil into nil.
func ReportOf(done *provide.Result) *Report {
	if done == nil {
		return nil
	}
	r := &Report{
		Runtime: done.Runtime, Mode: Mode(done.Mode), Ops: []Op{}, Libraries: []Library{}, Warnings: []Warning{},
		Missing: nilIfEmpty(done.Missing), Unused: nilIfEmpty(done.Unused),
	}
	for _, op := range done.Ops {
		entry := Op{Name: op.Name, Provider: Provider(op.Provider), Library: op.Library, Reason: op.Reason, Kernels: []Kernel{}}
		for _, kernel := range op.Kernels {
			entry.Kernels = append(entry.Kernels, newKernel(kernel))
		}
		r.Ops = append(r.Ops, entry)
	}
	for _, lib := range done.Libraries {
		r.Libraries = append(r.Libraries, Library{lib.Path, lib.Package, append([]string{}, lib.Ops...)})
	}
	for _, warning := range done.Warnings {
		r.Warnings = append(r.Warnings, *warning)
	}
	return r
}

func nilIfEmpty(names []string) []string { return append([]string(nil), names...) }

func newKernel(def plan.Kernel) Kernel {
	kernel := Kernel{Device: def.GetDeviceType(), Provider: Provider(def.Provider), Types: map[string][]string{}}
	for _, constraint := range def.GetConstraint() {
		for _, t := range constraint.GetAllowedValues().GetList().GetType() {
			kernel.Types[constraint.GetName()] = append(kernel.Types[constraint.GetName()], tensor.TypeName(t))
		}
	}
	return kernel
}
