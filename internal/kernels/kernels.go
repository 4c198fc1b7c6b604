// Package kernels reasons about entries of TensorFlow's kernel registry: which
// nodes they serve, and which of them collide.
package kernels

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Of returns the entries that our own CPU kernels for an op make under a name.
func Of(name string, op *catalog.Op, priority int32) (list []*tfpb.KernelDef) {
	for _, types := range op.KernelTypes() {
		kernel := &tfpb.KernelDef{Op: name, DeviceType: "CPU", Priority: priority}
		for _, constraint := range types {
			kernel.Constraint = append(kernel.Constraint, &tfpb.KernelDef_AttrConstraint{
				Name: constraint.Attr, AllowedValues: tfpb.TypesAttr([]tfpb.DataType{constraint.Type}),
			})
		}
		list = append(list, kernel)
	}
	return list
}

// serves reports whether a kernel can run, on a device, the nodes with the given types.
func serves(kernel *tfpb.KernelDef, device string, types []catalog.Constraint) bool {
	if kernel.GetDeviceType() != device || kernel.GetLabel() != "" {
		return false
	}
	for _, want := range types {
		for _, constraint := range kernel.GetConstraint() {
			if constraint.GetName() == want.Attr && !slices.Contains(allowed(constraint), want.Type) {
				return false
			}
		}
	}
	return true
}

// Cover reports whether CPU kernels of at least a priority serve all of an op's types.
func Cover(list []*tfpb.KernelDef, op *catalog.Op, priority int32) bool {
	for _, types := range op.KernelTypes() {
		if !slices.ContainsFunc(list, func(k *tfpb.KernelDef) bool {
			return k.GetPriority() >= priority && serves(k, "CPU", types)
		}) {
			return false
		}
	}
	return true
}

// Collide reports whether some node would match both kernels equally, which
// fails its graph with "Multiple OpKernel registrations".
func Collide(a, b *tfpb.KernelDef) bool {
	return a.GetPriority() == b.GetPriority() && Overlap(a, b)
}

// Overlap reports whether some node matches both kernels.
func Overlap(a, b *tfpb.KernelDef) bool {
	if a.GetOp() != b.GetOp() || a.GetDeviceType() != b.GetDeviceType() || a.GetLabel() != b.GetLabel() {
		return false
	}
	for _, x := range a.GetConstraint() {
		for _, y := range b.GetConstraint() {
			if x.GetName() == y.GetName() && !intersect(x, y) {
				return false
			}
		}
	}
	return true
}

func intersect(x, y *tfpb.KernelDef_AttrConstraint) bool {
	return proto.Equal(x, y) || slices.ContainsFunc(allowed(x), func(t tfpb.DataType) bool {
		return slices.Contains(allowed(y), t)
	})
}

func allowed(constraint *tfpb.KernelDef_AttrConstraint) []tfpb.DataType {
	return constraint.GetAllowedValues().GetList().GetType()
}
