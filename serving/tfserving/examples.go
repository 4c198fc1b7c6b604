package tfserving

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The names of the methods on Examples, as signatures and tasks have them.
const (
	classifyMethod = "tensorflow/serving/classify"
	regressMethod  = "tensorflow/serving/regress"
)

// The names of their outputs.
const (
	classesOutput, scoresOutput = "classes", "scores"
	regressOutput               = "outputs"
)

// task is a signature that is fit to classify or to regress.
type task struct {
	*target
	method, input string
	outputs       []string
}

// taskFor checks that a signature has the input and outputs for a method. Like TensorFlow Serving by default, it ignores
// the method name that the signature declares.
func (t *target) taskFor(method string) (*task, error) {
	names := []string{regressOutput}
	if method == classifyMethod {
		names = []string{classesOutput, scoresOutput}
	}
	outputs := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.Outputs[name].Type == "" })
	for input, port := range t.Inputs {
		if port.Type == "string" && len(t.Inputs) == 1 && input != "" && len(outputs) > 0 {
			return &task{t, method, input, outputs}, nil
		}
	}
	return nil, t.explain(fmt.Errorf("%s takes a signature with one input, of Examples, and an output named one of %q: name another, or use predict", method, names))
}

// infer classifies or regresses.
func (r *request) infer(ctx context.Context, t *task, examples tensor.Tensor) (*servingwire.Result, error) {
	result := &servingwire.Result{Spec: t.spec, Examples: examples.Len(), Regressed: t.method == regressMethod}
	api, read := "Classify", readClasses
	if result.Regressed {
		api, read = "Regress", readRegression
	}
	outputs, err := r.call(ctx, api, t.target, map[string]tensor.Value{t.input: {Elements: examples}}, t.outputs...)
	if err != nil {
		return nil, err
	} else if err := read(result, outputs); err != nil {
		return nil, fmt.Errorf("%w: export the signature so, or use predict", err)
	}
	r.metrics.countExamples(t.spec.Name, result.Examples)
	return result, nil
}

func readRegression(result *servingwire.Result, outputs map[string]tensor.Value) error {
	v, rows := outputs[regressOutput], int64(result.Examples)
	if shape := v.Shape(); !isDenseOf(v, tfpb.DataType_DT_FLOAT) || !slices.Equal(shape, []int64{rows}) && !slices.Equal(shape, []int64{rows, 1}) {
		return fmt.Errorf("the output %q is %s%v, and regressing needs a float32 for each example", regressOutput, tensor.TypeName(v.Elements.Type), shape)
	}
	result.Scores = v.Elements
	return nil
}

func readClasses(result *servingwire.Result, outputs map[string]tensor.Value) error {
	classes := int64(-1)
	for name, v := range outputs {
		want := tfpb.DataType_DT_FLOAT
		if name == classesOutput {
			want = tfpb.DataType_DT_STRING
		}
		shape := v.Shape()
		if !isDenseOf(v, want) || len(shape) != 2 || shape[0] != int64(result.Examples) {
			return fmt.Errorf("the output %q is %s%v, and classifying needs a row of %s for each example",
				name, tensor.TypeName(v.Elements.Type), shape, tensor.TypeName(want))
		} else if classes >= 0 && shape[1] != classes {
			return errors.New("classifying needs as many classes as scores")
		}
		classes = shape[1]
	}
	result.Classes, result.Scores, result.Labels = int(classes), outputs[scoresOutput].Elements, outputs[classesOutput].Elements.Strings
	return nil
}

func isDenseOf(v tensor.Value, dtype tfpb.DataType) bool {
	return v.Elements.Type == dtype && v.IsDense()
}
