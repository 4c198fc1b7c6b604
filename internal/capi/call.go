package capi

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Call is one execution of a kernel. It is valid until Compute returns.
type Call struct {
	node   *node
	c      cCall
	status cStatus
}

// attempt fails the call if do returns an error or panics.
func (call *Call) attempt(do func() error) {
	if err := recovering(do); err != nil {
		call.status.set(err)
		tf.OpKernelContext_Failure(call.c, call.status)
	}
}

// inputs returns owned handles on the input buffers.
func (call *Call) inputs() ([]cTensor, error) {
	inputs := make([]cTensor, tf.NumInputs(call.c))
	for i := range inputs {
		if tf.GetInput(call.c, int32(i), &inputs[i], call.status); inputs[i] == 0 {
			deleteAll(inputs)
			return nil, fmt.Errorf("read input %d: %w", i, call.status.err())
		}
	}
	return inputs, nil
}

// Apply computes the outputs in Go, from copies of the inputs.
func (call *Call) Apply(compute func([]tensor.Tensor) ([]tensor.Tensor, error)) error {
	handles, err := call.inputs()
	if err != nil {
		return err
	}
	defer deleteAll(handles)
	inputs, err := readAll(handles)
	if err != nil {
		return err
	}
	outputs, err := compute(inputs)
	if err != nil {
		return err
	}
	if want := int(tf.NumOutputs(call.c)); len(outputs) != want {
		return fmt.Errorf("the kernel gave %d outputs, not %d", len(outputs), want)
	}
	for i, output := range outputs {
		if err := call.setOutput(int32(i), output); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

func (call *Call) setOutput(i int32, t tensor.Tensor) error {
	if err := t.Check(); err != nil {
		return err
	}
	if want := tfpb.DataType(tf.ExpectedOutputDataType(call.c, i)); t.Type != want {
		return fmt.Errorf("the kernel gave %s, not %s", tensor.TypeName(t.Type), tensor.TypeName(want))
	}
	output := tf.AllocateOutput(call.c, i, int32(t.Type), t.Shape, int32(len(t.Shape)), byteSize(t), call.status)
	if err := call.status.err(); err != nil {
		return err
	}
	defer tf.DeleteTensor(output)
	output.fill(t)
	return nil
}
