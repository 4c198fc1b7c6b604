package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	tf "github.com/wamuir/graft/tensorflow"
)

// request is the body of TensorFlow Serving's :predict, in its row or its column form.
type request struct {
	Signature string `json:"signature_name"`
	Instances []any  `json:"instances"`
	Inputs    any    `json:"inputs"`
}

// predict returns the body of the answer, in the request's form.
func predict(model *tf.SavedModel, r request) (map[string]any, error) {
	signature, ok := model.Signatures[cmp.Or(r.Signature, "serving_default")]
	if !ok {
		return nil, fmt.Errorf("no such signature; the model has %q", slices.Sorted(maps.Keys(model.Signatures)))
	}
	if (len(r.Instances) == 0) == (r.Inputs == nil) {
		return nil, errors.New(`give either "instances" or "inputs"`)
	}
	if r.Inputs != nil {
		outputs, err := run(model, signature, byName(r.Inputs, signature))
		return map[string]any{"outputs": bareIfAlone(outputs)}, err
	}

	columns := map[string]any{}
	for _, instance := range r.Instances {
		for name, value := range byName(instance, signature) {
			column, _ := columns[name].([]any)
			columns[name] = append(column, value)
		}
	}
	for name, column := range columns {
		if len(column.([]any)) != len(r.Instances) {
			return nil, fmt.Errorf("input %q is missing from some instances", name)
		}
	}
	outputs, err := run(model, signature, columns)
	if err != nil {
		return nil, err
	}
	predictions := make([]any, len(r.Instances))
	for i := range predictions {
		row := map[string]any{}
		for name, output := range outputs {
			rows, _ := output.([]any)
			if len(rows) != len(predictions) {
				return nil, fmt.Errorf(`output %q has no row per instance; send "inputs" instead`, name)
			}
			row[name] = rows[i]
		}
		predictions[i] = bareIfAlone(row)
	}
	return map[string]any{"predictions": predictions}, nil
}

// byName accepts a signature's only input without its name.
func byName(value any, signature tf.Signature) map[string]any {
	named, ok := value.(map[string]any)
	if ok && named["b64"] == nil || len(signature.Inputs) != 1 {
		return named
	}
	return map[string]any{slices.Collect(maps.Keys(signature.Inputs))[0]: value}
}

func bareIfAlone(named map[string]any) any {
	if len(named) == 1 {
		return slices.Collect(maps.Values(named))[0]
	}
	return named
}

func run(model *tf.SavedModel, signature tf.Signature, inputs map[string]any) (map[string]any, error) {
	if want := slices.Sorted(maps.Keys(signature.Inputs)); !slices.Equal(want, slices.Sorted(maps.Keys(inputs))) {
		return nil, fmt.Errorf("the signature's inputs are %q", want)
	}
	feeds := map[tf.Output]*tf.Tensor{}
	for name, info := range signature.Inputs {
		feed, err := find(model.Graph, info)
		if err == nil {
			feeds[feed], err = toTensor(inputs[name], info)
		}
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	names := slices.Collect(maps.Keys(signature.Outputs))
	fetches := make([]tf.Output, len(names))
	for i, name := range names {
		var err error
		if fetches[i], err = find(model.Graph, signature.Outputs[name]); err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
	}
	tensors, err := model.Session.Run(feeds, fetches, nil)
	outputs := map[string]any{}
	for i, tensor := range tensors {
		outputs[names[i]] = toJSON(reflect.ValueOf(tensor.Value()))
	}
	return outputs, err
}

// find looks up a tensor, which a signature names as "operation:index".
func find(graph *tf.Graph, info tf.TensorInfo) (tf.Output, error) {
	name, suffix, _ := strings.Cut(info.Name, ":")
	index, _ := strconv.Atoi(suffix)
	operation := graph.Operation(name)
	if operation == nil || !jsonTypes[info.DType] {
		return tf.Output{}, errors.New("this service takes only dense tensors of numbers, booleans and strings")
	}
	return operation.Output(index), nil
}
