package capi

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// emptyGraph holds no nodes. The C API needs a graph to look up an op in the global registry.
var emptyGraph = sync.OnceValue(func() cGraph { return tf.NewGraph() })

// OpDef returns a registered op's definition, or nil if there is none.
func (*TensorFlow) OpDef(name string) *tfpb.OpDef {
	buffer, def := tf.NewBuffer(), &tfpb.OpDef{}
	lookupErr := check(func(s cStatus) { tf.GraphGetOpDef(emptyGraph(), name, buffer, s) })
	if err := buffer.take(def); err != nil || lookupErr != nil || def.GetName() != name {
		return nil
	}
	return def
}

// OpDefs returns the definitions of all registered ops.
func (*TensorFlow) OpDefs() ([]*tfpb.OpDef, error) {
	var list tfpb.OpList
	err := tf.GetAllOpList().take(&list)
	return list.GetOp(), err
}

// Kernels returns the kernels registered for one op.
func (*TensorFlow) Kernels(op string) ([]*tfpb.KernelDef, error) {
	var buffer *cBuffer
	if err := check(func(s cStatus) { buffer = tf.GetRegisteredKernelsForOp(op, s) }); err != nil {
		return nil, err
	}
	var list tfpb.KernelList
	err := buffer.take(&list)
	return list.GetKernel(), err
}

// KernelTable is the kernel registry at one moment: each op's kernels, still encoded.
type KernelTable map[string][][]byte

// KernelTable copies the kernel registry.
func (*TensorFlow) KernelTable() (KernelTable, error) {
	var buffer *cBuffer
	if err := check(func(s cStatus) { buffer = tf.GetAllRegisteredKernels(s) }); err != nil {
		return nil, err
	}
	defer tf.DeleteBuffer(buffer)
	kernels := KernelTable{}
	// A KernelList is its KernelDefs, and each of those starts with its op.
	for list := slices.Clone(unsafe.Slice(buffer.data, buffer.length)); len(list) > 0; {
		kernel, size := firstField(list)
		op, opSize := firstField(kernel)
		if size < 0 || opSize < 0 {
			return nil, errors.New("TensorFlow's list of kernels cannot be read")
		}
		kernels[string(op)], list = append(kernels[string(op)], kernel), list[size:]
	}
	return kernels, nil
}

// firstField returns the value of field 1 at the start of a message, and the
// field's size in bytes. The size is -1 if it is not there.
func firstField(message []byte) (value []byte, size int) {
	number, kind, tagSize := protowire.ConsumeTag(message)
	if number != 1 || kind != protowire.BytesType {
		return nil, -1
	}
	value, size = protowire.ConsumeBytes(message[tagSize:])
	if size < 0 {
		return nil, -1
	}
	return value, tagSize + size
}

// Of returns an op's kernels.
func (k KernelTable) Of(op string) ([]*tfpb.KernelDef, error) {
	list := make([]*tfpb.KernelDef, len(k[op]))
	for i, encoded := range k[op] {
		list[i] = &tfpb.KernelDef{}
		if err := proto.Unmarshal(encoded, list[i]); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Since returns the kernels that an earlier copy lacks, including second registrations of a kernel that it had.
func (k KernelTable) Since(earlier KernelTable) KernelTable {
	added := KernelTable{}
	for op, list := range k {
		if len(list) == len(earlier[op]) {
			continue // kernels are never removed
		}
		unmatched := slices.Clone(earlier[op])
		for _, kernel := range list {
			if i := slices.IndexFunc(unmatched, func(old []byte) bool { return bytes.Equal(old, kernel) }); i >= 0 {
				unmatched = slices.Delete(unmatched, i, i+1)
			} else {
				added[op] = append(added[op], kernel)
			}
		}
	}
	return added
}

// LoadLibrary opens an op library, unchecked, as TensorFlow does: locally, with
// every symbol bound at once, and ignoring definitions of ops that exist.
func (*TensorFlow) LoadLibrary(path string) error {
	return check(func(s cStatus) {
		if library := tf.LoadLibrary(path, s); library != 0 {
			tf.DeleteLibraryHandle(library)
		}
	})
}
