// Package gokernel provides ops from Go, with no library: it defines them in the
// runtime, and gives them kernels that run their compositions.
package gokernel

import (
	"errors"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// Register defines an op under a name, unless the runtime has it, and adds its
// Go kernels. The caller makes sure that those are not there yet.
func Register(rt *capi.TensorFlow, name string, op *catalog.Op) error {
	if err := rt.DefineOp(name, op.Def, op.ShapeRule); err != nil {
		return err
	}
	return rt.AddKernels(op.Def, op.Kernels(name, catalog.GoPriority), func(attrs catalog.Attrs) (capi.Kernel, error) {
		if op.NewKernel == nil {
			return acquire(rt, op, attrs)
		}
		compute, err := op.NewKernel(attrs)
		return goKernel(compute), invalid(err)
	})
}

// invalid blames an error on the caller's attributes or inputs, unless it is a bug or is about memory.
func invalid(err error) error {
	if err == nil || bug.Is(err) || errors.Is(err, memory.ErrExhausted) || errors.Is(err, memory.ErrTooLarge) {
		return err
	}
	return capi.Errorf(capi.InvalidArgument, "%v", err)
}

// goKernel is the kernel of an op that is written in Go.
type goKernel catalog.KernelFunc

func (k goKernel) Compute(call *capi.Call) error {
	return call.Apply(func(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
		outputs, err := k(inputs)
		return outputs, invalid(err)
	})
}

func (goKernel) Close() {}
