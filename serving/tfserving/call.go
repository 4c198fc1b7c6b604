package tfserving

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/serving"
)

// request is the state of one request, over either protocol. It holds a lease only while the model runs: not as the body
// arrives, nor as the reply leaves.
type request struct {
	*Server
	share *share
	// model is the name that it asks for, once that has been read.
	model string
	// arrived says that a REST request's whole body has been read.
	arrived bool
}

func (r *request) acquire(spec servingwire.Spec) (*serving.Lease, error) {
	if r.model = spec.Name; spec.Name == "" {
		return nil, errNoName
	}
	return r.models.Acquire(serving.Ref{Name: spec.Name, Version: spec.Version, Label: spec.Label})
}

var errNoName = errorf(codes.InvalidArgument, "the request names no model: set model_spec.name, or put it in the URL")

// target is a signature of a leased version.
type target struct {
	model *inference.Model
	// spec names it, as the reply will.
	spec servingwire.Spec
	savedmodel.Signature
}

// targetOf finds the signature that a request asks for. missing is the code to give if there is none, since that differs
// between TensorFlow Serving's methods.
func targetOf(lease *serving.Lease, asked servingwire.Spec, missing codes.Code) (*target, error) {
	signatures := lease.Model.Info().Signatures
	key := signature.Choose(signatures, asked.Signature)
	chosen, found := signatures[key]
	if !found {
		return nil, errorf(missing, "the model has no signature %.80q: use one of %q", key, slices.Sorted(maps.Keys(signatures)))
	}
	return &target{lease.Model, servingwire.Spec{Name: asked.Name, Version: &lease.Version, Signature: key}, chosen}, nil
}

// explain adds the signature to a mistake in a request.
func (t *target) explain(err error) error {
	if codeOf(err) != codes.InvalidArgument {
		return err
	}
	return fmt.Errorf("%w\nThe signature %s is:\n%s", err, t.spec.Signature, t.Signature)
}

// call runs the model, and counts the outputs against the budget. api is TensorFlow Serving's name for the method.
func (r *request) call(ctx context.Context, api string, t *target, inputs map[string]tensor.Value, wanted ...string) (map[string]tensor.Value, error) {
	tensors := make(map[string]inference.Tensor, len(inputs))
	for name, value := range inputs {
		var input inference.Tensor
		input.SetCore(value)
		tensors[name] = input
	}
	start := time.Now()
	tensors, err := t.model.CallFor(ctx, t.spec.Signature, tensors, wanted...)
	if err != nil {
		return nil, err
	}
	r.metrics.countRun(t.spec.Name, api, start)
	outputs, size := make(map[string]tensor.Value, len(tensors)), int64(0)
	for name, output := range tensors {
		outputs[name] = output.Core()
		size += sizeOf(output.Core())
	}
	return outputs, r.share.take(size)
}
