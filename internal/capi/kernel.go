package capi

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Kernel computes one node of one session. Compute is called concurrently, from
// TensorFlow's threads, and Close once, after the last call.
type Kernel interface {
	Compute(*Call) error
	Close()
}

// node is what TensorFlow holds for a kernel. It is pinned, with all that relay reads through it.
type node struct {
	kernel     Kernel
	delegation atomic.Pointer[delegation]
	delegating sync.Once
	pins       runtime.Pinner
}

func (n *node) address() uintptr { return uintptr(unsafe.Pointer(n)) }

// live maps addresses to nodes, and keeps those from the collector.
var live sync.Map

func nodeAt(address uintptr) *node {
	n, _ := live.Load(address)
	return n.(*node)
}

// Callbacks are capped and never freed, so all kernels share these.
var (
	computeCallback = sync.OnceValue(func() uintptr { return relayOr(purego.NewCallback(computeKernel)) })
	destroyCallback = sync.OnceValue(func() uintptr { return purego.NewCallback(destroyKernel) })
)

// AddKernels registers CPU kernels for an op under a name, one for each
// combination of its kernel types. Calling it twice breaks every graph with the op.
func (*Runtime) AddKernels(name string, op *catalog.Op, priority int32, create func(catalog.Attrs) (Kernel, error)) error {
	createCallback := purego.NewCallback(func(c cConstruction) uintptr { return createKernel(c, op, create) })
	for _, types := range op.KernelTypes() {
		builder := tf.NewKernelBuilder(name, "CPU", createCallback, computeCallback(), destroyCallback())
		tf.KernelBuilder_Priority(builder, priority)
		err := check(func(s cStatus) {
			for _, constraint := range types {
				tf.KernelBuilder_TypeConstraint(builder, constraint.Attr, int32(constraint.Type), s)
			}
			tf.RegisterKernelBuilder("opbridge fallback", builder, s)
		})
		if err != nil {
			return fmt.Errorf("register a kernel for %s: %w", name, err)
		}
	}
	return nil
}

// recovering turns a panic into an error: unwinding into TensorFlow would end the process.
func recovering(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Errorf(Internal, "panic in a Go kernel: %v", cause)
		}
	}()
	return do()
}

func createKernel(c cConstruction, op *catalog.Op, create func(catalog.Attrs) (Kernel, error)) (address uintptr) {
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	err := recovering(func() error {
		attrs := catalog.Attrs{}
		for _, def := range op.Def.GetAttr() {
			attrs[def.GetName()] = c.attr(def, s)
			if err := s.err(); err != nil {
				return err
			}
		}
		kernel, err := create(attrs)
		if err == nil {
			n := &node{kernel: kernel}
			n.pins.Pin(n)
			address = n.address()
			live.Store(address, n)
		}
		return err
	})
	if err != nil {
		s.set(err)
		tf.OpKernelConstruction_Failure(c, s)
	}
	return address
}

func (c cConstruction) attr(def *tfpb.OpDef_AttrDef, s cStatus) *tfpb.AttrValue {
	switch name := def.GetName(); def.GetType() {
	case "type":
		var value int32
		tf.OpKernelConstruction_GetAttrType(c, name, &value, s)
		return tfpb.TypeAttr(tfpb.DataType(value))
	case "bool":
		var value bool
		tf.OpKernelConstruction_GetAttrBool(c, name, &value, s)
		return tfpb.BoolAttr(value)
	case "int":
		var value int64
		tf.OpKernelConstruction_GetAttrInt64(c, name, &value, s)
		return tfpb.IntAttr(value)
	case "float":
		var value float32
		tf.OpKernelConstruction_GetAttrFloat(c, name, &value, s)
		return tfpb.FloatAttr(value)
	default:
		var items, size int32
		tf.OpKernelConstruction_GetAttrSize(c, name, &items, &size, s)
		value := make([]byte, max(size, 0))
		if s.err() == nil && size > 0 {
			tf.OpKernelConstruction_GetAttrString(c, name, value, len(value), s)
		}
		return tfpb.StringAttr(string(value))
	}
}

func computeKernel(address uintptr, c cCall) {
	call := &Call{node: nodeAt(address), c: c, status: tf.NewStatus()}
	defer tf.DeleteStatus(call.status)
	call.attempt(func() error { return call.node.kernel.Compute(call) })
}

// destroyKernel is also called, with 0, for a kernel whose creation failed.
func destroyKernel(address uintptr) {
	if value, ok := live.LoadAndDelete(address); ok {
		n := value.(*node)
		n.pins.Unpin()
		// TensorFlow takes no status from a destructor.
		_ = recovering(func() error {
			n.kernel.Close()
			return nil
		})
	}
}
