package inference

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// NewExamples returns serialized tf.Examples, one for each map, in the shape that an input of a signature takes.
// Equal maps give equal bytes.
//
// A value is a number, a bool, a string or a []byte, or a slice of those: flat, or nested as the feature's shape is.
// It gets its feature's type, so 3 can be a float and true is 1, but 2.5 is no integer. Nil means that it is missing.
// A sequence takes a slice with such a value for each step, and makes the message a tf.SequenceExample.
//
// A key that the model does not read, such as a label, is typed by its value and does no harm. It is an error
// only if it looks like a slip: it is a letter away from a feature that the map lacks, or no key is a feature.
// An error lists the features.
func NewExamples(input savedmodel.Tensor, examples ...map[string]any) (Tensor, error) {
	items := make([]any, len(examples))
	for i, one := range examples {
		items[i] = one
	}
	return serialize(items, []int64{int64(len(items))}, input)
}

// parseExamples reads JSON in which objects stand for Examples, and strings for those that are serialized already.
// It returns the zero Tensor if there is no such object.
func parseExamples(data []byte, input savedmodel.Tensor) (Tensor, error) {
	value, err := tensorfile.DecodeAny(data)
	if err != nil {
		return Tensor{}, err
	}
	items, shape := flatten(value)
	if !slices.ContainsFunc(items, func(item any) bool { _, ok := item.(map[string]any); return ok }) {
		return Tensor{}, nil
	}
	return serialize(items, shape, input)
}

// flatten returns the items of nested lists, and their shape. It stops at the first level whose lists differ in length.
func flatten(value any) (items []any, shape []int64) {
	for items = []any{value}; len(items) > 0; {
		first, _ := items[0].([]any)
		var inner []any
		for _, item := range items {
			list, isList := item.([]any)
			if !isList || len(list) != len(first) {
				return items, shape
			}
			inner = append(inner, list...)
		}
		items, shape = inner, append(shape, int64(len(first)))
	}
	return items, shape
}

func serialize(items []any, shape []int64, input savedmodel.Tensor) (Tensor, error) {
	if input.Type != example.String {
		return Tensor{}, fmt.Errorf("an input of type %q cannot take Examples, which are strings: check the input's name", input.Type)
	}
	features := make([]example.Feature, len(input.Features))
	for i, f := range input.Features {
		features[i] = example.Feature(f)
	}
	encoder, serialized := example.NewEncoder(features), make([]string, len(items))
	for i, item := range items {
		var err error
		switch item := item.(type) {
		case map[string]any:
			serialized[i], err = encoder.Encode(item)
		case string:
			serialized[i] = item
		default:
			err = errors.New("it is neither an object nor a serialized Example")
		}
		if err != nil {
			return Tensor{}, fmt.Errorf("example %d: %w", i, err)
		}
	}
	if len(shape) <= 1 {
		shape = arrange(int64(len(items)), input.Shape)
	}
	v := tensor.Value{Elements: tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: shape, Strings: serialized}}
	if err := fit(v, valueOf(input, v.Elements.Type)); err != nil {
		return Tensor{}, fmt.Errorf("the input cannot take %d examples: %w", len(items), err)
	}
	return checked(v)
}

// arrange returns a shape of count elements that fits an input, such as [count, 1]. If there is none, it returns [count].
func arrange(count int64, want []int64) []int64 {
	each, fixed := example.Count(want)
	if want == nil || fixed && count != each || each == 0 || count%each != 0 {
		return []int64{count}
	}
	shape, rest := slices.Clone(want), count/each
	for i, size := range shape {
		if size < 0 {
			shape[i], rest = rest, 1
		}
	}
	return shape
}
