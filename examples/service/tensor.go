package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"

	tf "github.com/wamuir/graft/tensorflow"
)

const maxRank = 16

// jsonTypes are the element types that both JSON and the binding can hold.
var jsonTypes = map[tf.DataType]bool{
	tf.Float: true, tf.Double: true, tf.Bool: true, tf.String: true, tf.Int8: true, tf.Int16: true, tf.Int32: true,
	tf.Int64: true, tf.Uint8: true, tf.Uint16: true, tf.Uint32: true, tf.Uint64: true,
}

// toTensor makes the tensor for an input out of JSON's nested lists.
func toTensor(value any, info tf.TensorInfo) (*tf.Tensor, error) {
	var shape []int64
	for list, ok := value.([]any); ok; list, ok = list[0].([]any) {
		if shape = append(shape, int64(len(list))); len(list) == 0 || len(shape) > maxRank {
			break
		}
	}
	rank := info.Shape.NumDimensions() // negative if any will do
	fits := rank < 0 && len(shape) <= maxRank || rank == len(shape)
	for i := 0; fits && i < rank; i++ {
		fits = info.Shape.Size(i) < 0 || info.Shape.Size(i) == shape[i]
	}
	if !fits {
		return nil, fmt.Errorf("its shape is %v, and the model takes %v", shape, info.Shape)
	}
	typed := reflect.New(tf.TypeOf(info.DType, shape)).Elem()
	if err := fill(typed, value, shape); err != nil {
		return nil, err
	}
	return tf.NewTensor(typed.Interface())
}

// fill checks each list's length as it goes: the binding would first allocate all
// that the leading lists promise.
func fill(target reflect.Value, value any, shape []int64) error {
	if len(shape) > 0 {
		list, ok := value.([]any)
		if !ok || int64(len(list)) != shape[0] {
			return fmt.Errorf("its lists are not all %d long", shape[0])
		}
		target.Set(reflect.MakeSlice(target.Type(), len(list), len(list)))
		for i, item := range list {
			if err := fill(target.Index(i), item, shape[1:]); err != nil {
				return err
			}
		}
		return nil
	}
	switch value := value.(type) {
	case json.Number:
		return json.Unmarshal([]byte(value), target.Addr().Interface())
	case map[string]any:
		if encoded, ok := value["b64"].(string); ok && target.Kind() == reflect.String {
			decoded, err := base64.StdEncoding.DecodeString(encoded)
			target.SetString(string(decoded))
			return err
		}
	default:
		if reflect.TypeOf(value) == target.Type() {
			target.Set(reflect.ValueOf(value))
			return nil
		}
	}
	return fmt.Errorf("it holds something that is not a %v", target.Type())
}

// toJSON turns a tensor's value into nested lists, with bytes that are not text in base64.
func toJSON(value reflect.Value) any {
	switch {
	case value.Kind() == reflect.Slice:
		list := make([]any, value.Len())
		for i := range list {
			list[i] = toJSON(value.Index(i))
		}
		return list
	case value.Kind() == reflect.String && !utf8.ValidString(value.String()):
		return map[string][]byte{"b64": []byte(value.String())}
	}
	return value.Interface()
}
