package capi

import (
	"sync"

	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// emptyGraph is only a window on the global op registry.
var emptyGraph = sync.OnceValue(func() cGraph { return tf.NewGraph() })

// OpDef returns a registered op's definition, or nil if there is none.
func (*Runtime) OpDef(name string) *tfpb.OpDef {
	buffer, def := tf.NewBuffer(), &tfpb.OpDef{}
	lookupErr := check(func(s cStatus) { tf.GraphGetOpDef(emptyGraph(), name, buffer, s) })
	if err := buffer.take(def); err != nil || lookupErr != nil || def.GetName() != name {
		return nil
	}
	return def
}

// OpDefs returns the definitions of all registered ops.
func (*Runtime) OpDefs() ([]*tfpb.OpDef, error) {
	var list tfpb.OpList
	err := tf.GetAllOpList().take(&list)
	return list.GetOp(), err
}

// Kernels returns the kernels registered for an op.
func (*Runtime) Kernels(op string) ([]*tfpb.KernelDef, error) {
	return kernelList(func(s cStatus) *cBuffer { return tf.GetRegisteredKernelsForOp(op, s) })
}

// AllKernels returns every registered kernel.
func (*Runtime) AllKernels() ([]*tfpb.KernelDef, error) {
	return kernelList(tf.GetAllRegisteredKernels)
}

func kernelList(get func(cStatus) *cBuffer) ([]*tfpb.KernelDef, error) {
	var buffer *cBuffer
	if err := check(func(s cStatus) { buffer = get(s) }); err != nil {
		return nil, err
	}
	var list tfpb.KernelList
	err := buffer.take(&list)
	return list.GetKernel(), err
}

// LoadLibrary opens an op library, unchecked, as TensorFlow does: locally, with
// every symbol bound at once, and ignoring definitions of ops that exist.
func (*Runtime) LoadLibrary(path string) error {
	return check(func(s cStatus) {
		if library := tf.LoadLibrary(path, s); library != 0 {
			tf.DeleteLibraryHandle(library)
		}
	})
}
