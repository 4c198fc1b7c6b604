package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The priorities of our kernels: below everyone else's 0, so that they coexist with any library.
const (
	NativePriority = -1
	GoPriority     = -2
)

// Attrs holds a value for each attribute of an op.
type Attrs = opdef.Attrs

// Stock returns the definition of an op that a composition may use, or nil.
type Stock func(name string) *tfpb.OpDef

// KernelFunc computes an op in Go. It is called concurrently. The Data of its inputs
// is TensorFlow's own memory: it must be neither changed nor kept after the call. An input's
// strings may be kept, but not the slice that holds them.
type KernelFunc func(inputs []tensor.Tensor) ([]tensor.Tensor, error)

// Op is one op. It does not change once it is in the catalog.
type Op struct {
	Def    *tfpb.OpDef
	Family *Family
	// LegacyName is an older name for the same op, or "".
	LegacyName string
	Doc        string
	opdef.ShapeRule
	// Types holds, for each constrained type attribute, the types that have kernels.
	Types map[string][]tfpb.DataType
	// LaterAttrs names the attributes that earlier releases lacked. Their defaults give those releases' behaviour.
	LaterAttrs []string
	// Former is the op as an earlier release defined it, or nil.
	Former *Former

	// Native says that our kernel library implements the op.
	Native bool
	// RewriteOnly says that the op is never registered: its composition is spliced into the model.
	RewriteOnly bool
	// Compiles says that XLA can compile the composition.
	Compiles bool
	// VendorLacksShapes says that the vendor's definition has no shape function, which
	// TensorFlow's C API needs. Ours is then registered first, even for the vendor's kernel.
	VendorLacksShapes bool

	// Exactly one of these is set. Their errors are blamed on the attributes or inputs, unless they come from package
	// bug or memory.
	Compose   func(Attrs, Stock) (*compose.Graph, error)
	NewKernel func(Attrs) (KernelFunc, error)
	// CheckConstants, if set, checks the inputs that a model holds as constants. It is given nil for each other input.
	CheckConstants func(inputs []*tensor.Tensor) error
}

// Former is an earlier definition of an op, with other defaults or inputs.
type Former struct {
	*Op
	// LastMinor is the last TensorFlow 2.x that this definition was released for. If a model does not record its ops'
	// definitions, the TensorFlow version that saved it is compared with this, to tell which one it uses.
	LastMinor int
}

// Name returns the op's current name.
func (op *Op) Name() string { return op.Def.GetName() }

// Names returns the op's name, then its legacy name if it has one.
func (op *Op) Names() []string {
	if op.LegacyName == "" {
		return []string{op.Name()}
	}
	return []string{op.Name(), op.LegacyName}
}

// Kernels returns the registry entries of our CPU kernels for the op under a
// name: one for every combination of Types.
func (op *Op) Kernels(name string, priority int32) []*tfpb.KernelDef {
	combinations := [][]*tfpb.KernelDef_AttrConstraint{nil}
	for _, attr := range slices.Sorted(maps.Keys(op.Types)) {
		var extended [][]*tfpb.KernelDef_AttrConstraint
		for _, combination := range combinations {
			for _, t := range op.Types[attr] {
				constraint := &tfpb.KernelDef_AttrConstraint{Name: attr, AllowedValues: tfpb.TypesAttr([]tfpb.DataType{t})}
				extended = append(extended, append(slices.Clone(combination), constraint))
			}
		}
		combinations = extended
	}
	list := make([]*tfpb.KernelDef, len(combinations))
	for i, constraints := range combinations {
		list[i] = &tfpb.KernelDef{Op: name, DeviceType: "CPU", Priority: priority, Constraint: constraints}
	}
	return list
}

// Fits reports whether our kernels can be registered under a definition.
func (op *Op) Fits(def *tfpb.OpDef) bool { return opdef.Fit(op.Def, def) }

// Accepts reports whether a model's definition is the op's, now or before it gained LaterAttrs.
func (op *Op) Accepts(recorded *tfpb.OpDef) bool {
	then := &tfpb.OpDef{InputArg: op.Def.GetInputArg(), OutputArg: op.Def.GetOutputArg()}
	for _, attr := range op.Def.GetAttr() {
		if !slices.Contains(op.LaterAttrs, attr.GetName()) || opdef.Attr(recorded, attr.GetName()) != nil {
			then.Attr = append(then.Attr, attr)
		}
	}
	// A type that was fixed may since have become an attribute, with that type for its default.
	fix := func(args []*tfpb.OpDef_ArgDef) []*tfpb.OpDef_ArgDef {
		args = slices.Clone(args)
		for i, arg := range args {
			if name := arg.GetTypeAttr(); name != "" && opdef.Attr(then, name) == nil {
				args[i] = &tfpb.OpDef_ArgDef{Type: opdef.Attr(op.Def, name).GetDefaultValue().GetType(), NumberAttr: arg.GetNumberAttr()}
			}
		}
		return args
	}
	then.InputArg, then.OutputArg = fix(then.GetInputArg()), fix(then.GetOutputArg())
	return opdef.Fit(then, recorded)
}

// CheckAttrs returns an error unless the definition allows the attributes, and the op has a kernel for their types.
func (op *Op) CheckAttrs(attrs Attrs) error {
	if err := opdef.Check(op.Def, attrs); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(op.Types)) {
		if !slices.Contains(op.Types[name], attrs[name].GetType()) {
			return fmt.Errorf("attribute %s is %s, which the op does not support", name, opdef.Format(attrs[name]))
		}
	}
	return nil
}
