package ops

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// addon is an op of TensorFlow Addons. Its Name lacks the prefix.
type addon struct {
	Def
	// doc continues a sentence that starts with the op's name.
	doc string
	// legacy says that Addons 0.5 had the op, without the prefix.
	legacy bool
	// kernelTypes narrows, by attribute, the allowed types to those with kernels.
	kernelTypes map[string][]DataType
	stateful    bool
	// kernel, for an op that cannot be composed, is its only implementation.
	kernel func(catalog.Attrs) (catalog.KernelFunc, error)
	// former is set if an earlier release defined the op differently.
	former *former
}

// former is how an earlier release of Addons defined an op.
type former struct {
	// lastMinor is the last TensorFlow 2.x that such a release ran on.
	lastMinor int
	// change turns the final definition into the earlier one.
	change func(*Def)
}

// define adds one of our own ops to the catalog.
func define(a addon) {
	op := a.mustParse()
	if a.former != nil {
		a.former.change(&a.Def)
		op.Former = &catalog.Former{Op: a.mustParse(), LastMinor: a.former.lastMinor}
	}
	if err := catalog.Add(op); err != nil {
		panic(err)
	}
}

func (a addon) mustParse() *catalog.Op {
	name := a.Name
	a.Name = "Addons>" + name
	op, err := a.parse()
	if err != nil {
		panic(fmt.Sprintf("ops: define %s: %v", a.Name, err))
	}
	op.Doc, op.Def.IsStateful, op.NewKernel, op.Native = a.doc, a.stateful, a.kernel, a.kernel == nil
	if a.legacy {
		op.LegacyName = name
	}
	for attr, types := range a.kernelTypes {
		op.Types[attr] = nil
		for _, t := range types {
			op.Types[attr] = append(op.Types[attr], tfpb.DataType(t))
		}
	}
	return op
}
