package capi

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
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

// ports is what every call of a node takes and gives.
type ports struct {
	inputs  int32
	outputs []tfpb.DataType
}

// ports returns the node's inputs and outputs. It caches them, so only a node's first calls ask TensorFlow.
func (call *Call) ports() *ports {
	if known := call.node.ports.Load(); known != nil {
		return known
	}
	p := &ports{inputs: tf.NumInputs(call.c)}
	for i := range tf.NumOutputs(call.c) {
		p.outputs = append(p.outputs, tfpb.DataType(tf.ExpectedOutputDataType(call.c, i)))
	}
	call.node.ports.Store(p)
	return p
}

// inputs returns owned handles on the input buffers.
func (call *Call) inputs() ([]cTensor, error) {
	inputs := make([]cTensor, call.ports().inputs)
	for i := range inputs {
		tf.GetInput(call.c, int32(i), &inputs[i], call.status)
		if inputs[i] == 0 {
			deleteAll(inputs)
			return nil, fmt.Errorf("read input %d: %w", i, call.status.err())
		}
	}
	return inputs, nil
}

// Apply computes the outputs in Go. The Data and the Strings slice of each input are valid only during the call.
func (call *Call) Apply(compute func([]tensor.Tensor) ([]tensor.Tensor, error)) error {
	handles, err := call.inputs()
	if err != nil {
		return err
	}
	defer deleteAll(handles)
	inputs, err := viewAll(handles)
	if err != nil {
		return err
	}
	outputs, err := compute(inputs)
	if err != nil {
		return err
	}
	defer release(inputs, outputs)
	if want := len(call.ports().outputs); len(outputs) != want {
		return fmt.Errorf("the kernel gave %d outputs, not %d", len(outputs), want)
	}
	for i, output := range outputs {
		if err := call.setOutput(int32(i), output); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

func release(inputs, outputs []tensor.Tensor) {
	for i := range inputs {
		memory.Strings.Put(inputs[i].Strings)
	}
	for i := range outputs {
		if outputs[i].Release != nil {
			outputs[i].Release()
		}
	}
}

func (call *Call) setOutput(i int32, t tensor.Tensor) error {
	if err := t.Check(); err != nil {
		return err
	}
	if want := call.ports().outputs[i]; t.Type != want {
		return fmt.Errorf("the kernel gave %s, not %s", tensor.TypeName(t.Type), tensor.TypeName(want))
	}
	size := byteSize(t) + stringBytes(t)
	if size > memory.MaxResult {
		return memory.ErrTooLarge
	}
	var output cTensor
	err := memory.Admit(size, func() {
		output = tf.AllocateOutput(call.c, i, int32(t.Type), t.Shape, int32(len(t.Shape)), byteSize(t), call.status)
		if output != 0 {
			output.fill(t)
			tf.DeleteTensor(output)
		}
	})
	if err != nil || output != 0 {
		return err
	}
	return call.status.err()
}
