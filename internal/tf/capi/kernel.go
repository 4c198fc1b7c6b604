package capi

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Kernel computes one node of one session. Compute is called concurrently, from
// TensorFlow's threads, and Close once, after the last call.
type Kernel interface {
	Compute(*Call) error
	Close()
}

// node is the handle that TensorFlow holds for a kernel. It is pinned, as is everything that relay reads through it.
type node struct {
	kernel     Kernel
	ports      atomic.Pointer[ports]
	delegation atomic.Pointer[delegation]
	delegating sync.Once
	pins       runtime.Pinner
}

func (n *node) address() uintptr { return uintptr(unsafe.Pointer(n)) }

// live maps addresses to nodes, and keeps the nodes from being garbage collected.
var live sync.Map

func nodeAt(address uintptr) *node {
	n, _ := live.Load(address)
	return n.(*node)
}

// purego allows only so many callbacks and never frees one, so all kernels share these.
var (
	computeCallback = sync.OnceValue(func() uintptr { return relayOr(purego.NewCallback(computeKernel)) })
	destroyCallback = sync.OnceValue(func() uintptr { return purego.NewCallback(destroyKernel) })
)

// AddKernels registers kernels for one op, each with at most one type in a constraint.
// Registering a kernel twice breaks every graph with the op.
func (*TensorFlow) AddKernels(def *tfpb.OpDef, list []*tfpb.KernelDef, create func(opdef.Attrs) (Kernel, error)) error {
	createCallback := purego.NewCallback(func(c cConstruction) uintptr { return createKernel(c, def, create) })
	for _, kernel := range list {
		builder := tf.NewKernelBuilder(kernel.GetOp(), kernel.GetDeviceType(), createCallback, computeCallback(), destroyCallback())
		tf.KernelBuilder_Priority(builder, kernel.GetPriority())
		err := check(func(s cStatus) {
			for _, constraint := range kernel.GetConstraint() {
				tf.KernelBuilder_TypeConstraint(builder, constraint.GetName(), int32(constraint.GetAllowedValues().GetList().GetType()[0]), s)
			}
			tf.RegisterKernelBuilder("Go", builder, s)
		})
		if err != nil {
			return fmt.Errorf("register a kernel for %s: %w", kernel.GetOp(), err)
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

func createKernel(c cConstruction, def *tfpb.OpDef, create func(opdef.Attrs) (Kernel, error)) (address uintptr) {
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	err := recovering(func() error {
		attrs := opdef.Attrs{}
		for _, attr := range def.GetAttr() {
			attrs[attr.GetName()] = c.attr(attr, s)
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
