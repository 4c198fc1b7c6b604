package loader

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/fallback"
	"github.com/opbridge-go/opbridge/internal/kernels"
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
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
	// Types gives the types that it takes, by attribute. Others are free.
	Types    map[string][]string `json:"types,omitempty"`
	Provider Provider            `json:"provider"`
}

// Provider is a source of kernels. Of those present, the first listed wins.
type Provider string

// The providers.
const (
	// ProviderForeign is someone else's library.
	ProviderForeign Provider = "foreign"
	// ProviderNative is our library.
	ProviderNative Provider = "native"
	// ProviderFallback is our Go code.
	ProviderFallback Provider = "fallback"
)

// Library is a loaded op library.
type Library struct {
	Path string `json:"path"`
	// Package is the wheel that it came in, if that is known.
	Package *abi.Package `json:"package,omitempty"`
	// Ops lists the ops that it defines or has kernels for.
	Ops []string `json:"ops"`
}

// Op returns the entry for an op, and whether there is one.
func (r *Report) Op(name string) (Op, bool) {
	i := slices.IndexFunc(r.Ops, func(op Op) bool { return op.Name == name })
	if i < 0 {
		return Op{}, false
	}
	return r.Ops[i], true
}

// nativePriority is that of our library's kernels: below the default of 0.
const nativePriority = -1

func providerOf(kernel *tfpb.KernelDef) Provider {
	switch kernel.GetPriority() {
	case nativePriority:
		return ProviderNative
	case fallback.Priority:
		return ProviderFallback
	}
	return ProviderForeign
}

// describe completes the report.
func (j *job) describe() error {
	r := j.report
	r.Ops, r.Libraries = []Op{}, []Library{}
	names := map[string]bool{}
	for _, name := range catalog.Names() {
		names[name] = true
	}
	for _, lib := range append([]*loaded{process.own, process.cuda}, process.foreign...) {
		if lib != nil {
			r.Libraries = append(r.Libraries, Library{lib.Path, lib.Package, append([]string{}, lib.ops...)})
			for _, name := range lib.ops {
				names[name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if j.tf.OpDef(name) == nil {
			continue
		}
		list, err := j.kernels(name)
		if err != nil {
			return err
		}
		r.Ops = append(r.Ops, describeOp(name, list))
	}
	r.Missing = j.missing()
	j.checkGPU()
	if r.Warnings == nil {
		r.Warnings = []Warning{}
	}
	return nil
}

// missing returns the required ops that are not defined.
func (j *job) missing() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.required)), func(name string) bool { return j.tf.OpDef(name) != nil })
}

func describeOp(name string, list []*tfpb.KernelDef) Op {
	// The registry has no order of its own, among kernels or their constraints.
	for _, kernel := range list {
		slices.SortFunc(kernel.Constraint, func(a, b *tfpb.KernelDef_AttrConstraint) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
	list = slices.SortedFunc(slices.Values(list), func(a, b *tfpb.KernelDef) int {
		return cmp.Or(cmp.Compare(b.GetPriority(), a.GetPriority()), strings.Compare(a.GetDeviceType(), b.GetDeviceType()),
			slices.CompareFunc(a.GetConstraint(), b.GetConstraint(), func(x, y *tfpb.KernelDef_AttrConstraint) int {
				return slices.Compare(x.GetAllowedValues().GetList().GetType(), y.GetAllowedValues().GetList().GetType())
			}))
	})
	op := Op{Name: name, Provider: ProviderForeign, Kernels: []Kernel{}}
	ours := catalog.Lookup(name)
	for i, def := range list {
		if slices.ContainsFunc(list[:i], func(above *tfpb.KernelDef) bool {
			return above.GetPriority() > def.GetPriority() && kernels.Overlap(above, def)
		}) {
			continue
		}
		kernel := Kernel{Device: def.GetDeviceType(), Provider: ProviderForeign, Types: map[string][]string{}}
		if ours != nil {
			kernel.Provider = providerOf(def)
		}
		for _, constraint := range def.GetConstraint() {
			for _, t := range constraint.GetAllowedValues().GetList().GetType() {
				kernel.Types[constraint.GetName()] = append(kernel.Types[constraint.GetName()], tensor.TypeName(t))
			}
		}
		if op.Kernels = append(op.Kernels, kernel); i == 0 {
			op.Provider = kernel.Provider
		}
	}

	switch op.Provider {
	case ProviderFallback:
		op.Reason = process.fellBack[name]
	case ProviderNative:
		if op.Reason = "the program loaded our library itself"; process.own != nil {
			op.Library, op.Reason = process.own.Path, "our library fits this TensorFlow"
		}
	case ProviderForeign:
		op.Reason = "the runtime has it, or a library that the program loaded itself"
		if lib := foreignWith(name); lib != nil {
			op.Library, op.Reason = lib.Path, "its library passed the checks"
		}
		if ours != nil {
			op.Reason += ", and that takes precedence over opbridge's own"
		}
	}
	return op
}
