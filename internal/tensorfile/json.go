package tensorfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// bareWord matches what Python's json module writes for numbers that JSON lacks, and strings, to pass over them.
var bareWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// decodeJSON reads nested arrays, or a single value.
func decodeJSON(data []byte, want tfpb.DataType) (tensor.Tensor, error) {
	t := tensor.Tensor{Type: want}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return t, errors.New("it is neither .npy nor JSON in UTF-8: save it as one of those")
	}
	if want != tfpb.DataType_DT_STRING {
		data = bareWord.ReplaceAllFunc(data, func(word []byte) []byte { return []byte(`"` + string(bytes.Trim(word, `"`)) + `"`) })
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return t, errors.New("it is empty")
	} else if err != nil {
		return t, fmt.Errorf("it is neither .npy nor JSON such as [[1, 2], [3, 4]]: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return t, errors.New("it holds more than one JSON value: put them in one array, such as [[1, 2], [3, 4]]")
	}
	for list, isList := value.([]any); isList; list, isList = list[0].([]any) {
		if t.Shape = append(t.Shape, int64(len(list))); len(list) == 0 {
			break
		}
	}
	if _, err := tensor.Count(t.Shape); err != nil {
		return t, err
	}
	return t, appendNested(&t, value, make([]int, 0, len(t.Shape)))
}

func appendNested(t *tensor.Tensor, value any, at []int) error {
	list, isList := value.([]any)
	if len(at) == len(t.Shape) && !isList {
		if err := appendValue(t, value); err != nil {
			return fmt.Errorf("at %v: %w", at, err)
		}
		return nil
	}
	if len(at) == len(t.Shape) || !isList || int64(len(list)) != t.Shape[len(at)] {
		return fmt.Errorf("its rows differ in length or depth: the first make the shape %v, which %v does not fit", t.Shape, at)
	}
	for i, item := range list {
		if err := appendNested(t, item, append(at, i)); err != nil {
			return err
		}
	}
	return nil
}

func appendValue(t *tensor.Tensor, value any) error {
	kind := tensor.KindOf(t.Type)
	switch v := value.(type) {
	case bool:
		if kind == tensor.Bool {
			t.AppendBits(map[bool]uint64{true: 1}[v])
			return nil
		}
	case string:
		if kind == tensor.String {
			t.Strings = append(t.Strings, v)
			return nil
		}
		if kind == tensor.Float && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, v) {
			x, _ := strconv.ParseFloat(v, 64)
			return appendFloat(t, x)
		}
	case map[string]any:
		if text, ok := v["b64"].(string); ok && len(v) == 1 && kind == tensor.String {
			raw, err := base64.StdEncoding.DecodeString(text)
			t.Strings = append(t.Strings, string(raw))
			return err
		}
		return errors.New("it is a JSON object: give this input's own array, in a file of its own")
	case json.Number:
		x, err := v.Float64()
		if kind == tensor.Float && err == nil {
			return appendFloat(t, x)
		}
		if kind == tensor.Int || kind == tensor.Uint {
			if n, err := v.Int64(); err == nil {
				return appendInteger(t, n)
			} else if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
				return appendInteger(t, n)
			} else if x == math.Trunc(x) && math.Abs(x) < 1<<53 { // such as 3.0
				return appendInteger(t, int64(x))
			}
		}
	}
	text, _ := json.Marshal(value)
	return fmt.Errorf("%.40s is not of type %s", text, tensor.TypeName(t.Type))
}

// Nested returns a tensor's elements as nested lists that marshal to the JSON
// that Decode reads. A complex number is a pair.
func Nested(t tensor.Tensor) any {
	if tensor.KindOf(t.Type) == tensor.Complex {
		part := map[int]tfpb.DataType{8: tfpb.DataType_DT_FLOAT, 16: tfpb.DataType_DT_DOUBLE}[tensor.SizeOf(t.Type)]
		t.Type, t.Shape = part, append(slices.Clone(t.Shape), 2)
	}
	next := 0
	var nest func(shape []int64) any
	nest = func(shape []int64) any {
		if len(shape) == 0 {
			next++
			return element(t, next-1)
		}
		list := []any{}
		// An empty tensor can have huge dimensions.
		for i := int64(0); i < shape[0] && t.Len() > 0; i++ {
			list = append(list, nest(shape[1:]))
		}
		return list
	}
	return nest(t.Shape)
}

func element(t tensor.Tensor, i int) any {
	switch tensor.KindOf(t.Type) {
	case tensor.Bool:
		return t.Bits(i) != 0
	case tensor.Int:
		return t.Int(i)
	case tensor.Uint:
		return t.Bits(i)
	case tensor.String:
		if !utf8.ValidString(t.Strings[i]) {
			return map[string][]byte{"b64": []byte(t.Strings[i])}
		}
		return t.Strings[i]
	}
	switch x := t.Float(i); {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case t.Type == tfpb.DataType_DT_DOUBLE:
		return x
	default:
		return float32(x)
	}
}
