package tfserving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func unreadable(err error) error { return fmt.Errorf("cannot read the request: %w", err) }

func (r *request) predict(ctx context.Context, message []byte) ([]byte, error) {
	asked, err := servingwire.ReadPredict(message)
	if err != nil {
		return nil, unreadable(err)
	}
	lease, err := r.acquire(asked.Spec)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	t, err := targetOf(lease, asked.Spec, codes.FailedPrecondition)
	if err != nil {
		return nil, err
	}
	inputs, err := r.readInputs(t, asked)
	if err != nil {
		return nil, t.explain(err)
	}
	values, err := r.call(ctx, "Predict", t, inputs, asked.Outputs...)
	if err != nil {
		return nil, err
	}
	outputs := make(map[string]tensor.Tensor, len(values))
	for name, value := range values {
		outputs[name] = value.Elements
	}
	return servingwire.PredictResponse(t.spec, outputs, r.opts.TensorContent).Encode(r.share.take)
}

// readInputs returns a request's tensors. It checks the names of the outputs too, so that nothing runs for a reply that
// cannot be sent.
func (r *request) readInputs(t *target, asked servingwire.Predict) (map[string]tensor.Value, error) {
	for i, name := range asked.Outputs {
		if _, known := t.Outputs[name]; !known {
			return nil, fmt.Errorf("the model has no output %.80q", name)
		} else if slices.Contains(asked.Outputs[:i], name) {
			return nil, fmt.Errorf("output_filter has %q twice", name)
		}
	}
	for name, output := range t.Outputs {
		if isComposite(output) && (len(asked.Outputs) == 0 || slices.Contains(asked.Outputs, name)) {
			return nil, errorf(codes.Unimplemented, "output %q is %s, which no TensorProto can hold: use REST, or leave it out of output_filter", name, output)
		}
	}
	inputs := make(map[string]tensor.Value, len(asked.Inputs))
	for _, name := range slices.Sorted(maps.Keys(asked.Inputs)) {
		input, known := t.Inputs[name]
		if !known {
			return nil, fmt.Errorf("the model has no input %.80q", name)
		} else if isComposite(input) {
			return nil, errorf(codes.Unimplemented, "input %q is %s, which no TensorProto can hold: use REST", name, input)
		}
		elements, err := servingwire.ReadTensor(asked.Inputs[name], r.share.takeForInput)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
		inputs[name] = tensor.Value{Elements: elements}
	}
	return inputs, nil
}

func isComposite(t savedmodel.Tensor) bool { return t.Sparse || t.RaggedRank > 0 }

func (r *request) classify(ctx context.Context, message []byte) ([]byte, error) {
	return r.inferOne(ctx, classifyMethod, message)
}

func (r *request) regress(ctx context.Context, message []byte) ([]byte, error) {
	return r.inferOne(ctx, regressMethod, message)
}

func (r *request) inferOne(ctx context.Context, method string, message []byte) ([]byte, error) {
	asked, err := servingwire.ReadOnExamples(message)
	if err != nil {
		return nil, unreadable(err)
	}
	asked.Tasks[0].Method = method
	results, err := r.inferAll(ctx, asked)
	if err != nil {
		return nil, err
	}
	return results[0].Response().Encode(r.share.take)
}

func (r *request) multiInference(ctx context.Context, message []byte) ([]byte, error) {
	asked, err := servingwire.ReadMultiInference(message)
	if err != nil {
		return nil, unreadable(err)
	}
	results, err := r.inferAll(ctx, asked)
	if err != nil {
		return nil, err
	}
	return servingwire.MultiInferenceResponse(results).Encode(r.share.take)
}

// inferAll runs the tasks one after another, on the version that the first names, once it has checked them all.
func (r *request) inferAll(ctx context.Context, asked servingwire.OnExamples) ([]*servingwire.Result, error) {
	first := asked.Tasks[0].Spec
	lease, err := r.acquire(first)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	var tasks []*task
	for _, sent := range asked.Tasks {
		spec := sent.Spec
		if spec.Name != first.Name || *cmp.Or(spec.Version, &lease.Version) != lease.Version || cmp.Or(spec.Label, first.Label) != first.Label {
			return nil, errors.New("the tasks name different models or versions: send a request for each")
		} else if sent.Method != classifyMethod && sent.Method != regressMethod {
			return nil, errorf(codes.Unimplemented, "a task's method_name is %.80q: use %s or %s", sent.Method, classifyMethod, regressMethod)
		}
		t, err := targetOf(lease, spec, codes.InvalidArgument)
		if err != nil {
			return nil, err
		} else if slices.ContainsFunc(tasks, func(other *task) bool { return other.spec.Signature == t.spec.Signature }) {
			return nil, fmt.Errorf("two tasks have the signature %q", t.spec.Signature)
		}
		checked, err := t.taskFor(sent.Method)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, checked)
	}
	examples, err := asked.Examples(r.share.takeForInput)
	if err != nil {
		return nil, unreadable(err)
	}
	results := make([]*servingwire.Result, len(tasks))
	for i, t := range tasks {
		if results[i], err = r.infer(ctx, t, examples); err != nil {
			return nil, err
		}
	}
	return results, nil
}
