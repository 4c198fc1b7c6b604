// Package builder is how ops are written: a definition, and either a composition
// of other ops or a kernel in Go. Package ops is its public face.
package builder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Def describes an op. ops.Def gives the syntax, and catalog.Op the meaning of the rest.
type Def struct {
	Family           *catalog.Family
	Name, LegacyName string
	// Doc continues a sentence that starts with the op's name.
	Doc string

	Inputs, Outputs, Attrs []string
	LaterAttrs             []string
	Ranks                  map[string]int
	Shapes                 []string
	// KernelTypes narrows, by attribute, the allowed types to those with kernels.
	KernelTypes map[string][]DataType

	Stateful, Native, Compiles, VendorLacksShapes bool
	// RewriteOnly is implied if an input or output is a resource or a variant. An op that sets it explicitly may have
	// no outputs, if its composition ends with a Graph.Do.
	RewriteOnly bool

	// An op has either Compose or Kernel. A list of tensors is flattened into the other inputs or outputs.
	Compose func(g *Graph, inputs []Value) []Value
	Kernel  func(catalog.Attrs) (catalog.KernelFunc, error)

	CheckConstants func(inputs []*tensor.Tensor) error
	Former         *Former
}

// Former is how an earlier release defined an op.
type Former struct {
	// LastMinor is the last TensorFlow 2.x that such a release ran on.
	LastMinor int
	// Change turns the final definition into the earlier one.
	Change func(*Def)
}

// Define adds one of opbridge's own ops to the catalog. It panics on a mistake.
func Define(def Def) {
	op, err := def.Parse()
	if err == nil {
		err = catalog.Add(op)
	}
	if err != nil {
		panic(fmt.Sprintf("define %s: %v", def.Name, err))
	}
}

// Parse checks the definition, and returns it as the catalog holds it.
func (def Def) Parse() (*catalog.Op, error) {
	parsed, err := opdef.Parse(def.Name, def.Inputs, def.Outputs, def.Attrs)
	if err != nil {
		return nil, err
	}
	if len(def.Outputs) == 0 && !def.RewriteOnly {
		return nil, errors.New("an op needs at least one output")
	}
	parsed.IsStateful = parsed.GetIsStateful() || def.Stateful
	op := &catalog.Op{
		Def: parsed, Family: def.Family, LegacyName: def.LegacyName, Doc: def.Doc, LaterAttrs: def.LaterAttrs,
		Types: def.kernelTypes(parsed), Native: def.Native, Compiles: def.Compiles, VendorLacksShapes: def.VendorLacksShapes,
		RewriteOnly: def.RewriteOnly || slices.ContainsFunc(slices.Concat(parsed.GetInputArg(), parsed.GetOutputArg()), isHandle),
	}
	// Preparing a model calls Kernel and CheckConstants outside TensorFlow, where nothing else would recover a panic.
	if newKernel := def.Kernel; newKernel != nil {
		op.NewKernel = func(attrs catalog.Attrs) (kernel catalog.KernelFunc, err error) {
			defer bug.Recover(&err)
			return newKernel(attrs)
		}
	}
	if check := def.CheckConstants; check != nil {
		op.CheckConstants = func(inputs []*tensor.Tensor) (err error) {
			defer bug.Recover(&err)
			return check(inputs)
		}
	}
	op.ShapeRule, err = opdef.ParseShapes(parsed, def.Ranks, def.Shapes)
	if err != nil {
		return nil, err
	}
	if recipe := def.Compose; recipe != nil {
		op.Compose = func(attrs catalog.Attrs, stock catalog.Stock) (*compose.Graph, error) {
			return build(parsed, recipe, attrs, stock)
		}
	}
	if former := def.Former; former != nil {
		def.Former = nil
		former.Change(&def)
		op.Former = &catalog.Former{LastMinor: former.LastMinor}
		op.Former.Op, err = def.Parse()
	}
	return op, err
}

// isHandle reports whether an argument is one that neither Go nor an inner session can read.
func isHandle(arg *tfpb.OpDef_ArgDef) bool {
	return arg.GetType() == tfpb.DataType_DT_RESOURCE || arg.GetType() == tfpb.DataType_DT_VARIANT
}

func (def Def) kernelTypes(parsed *tfpb.OpDef) map[string][]tfpb.DataType {
	byAttr := map[string][]tfpb.DataType{}
	for _, attr := range parsed.GetAttr() {
		if types := attr.GetAllowedValues().GetList().GetType(); types != nil && attr.GetType() == "type" {
			byAttr[attr.GetName()] = types
		}
	}
	for attr, types := range def.KernelTypes {
		byAttr[attr] = nil
		for _, t := range types {
			byAttr[attr] = append(byAttr[attr], tfpb.DataType(t))
		}
	}
	return byAttr
}
