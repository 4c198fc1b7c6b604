package inference

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/savedmodel"
)

func examplesInput(shape []int64) savedmodel.Tensor {
	return savedmodel.Tensor{Type: "string", Shape: shape, Features: []savedmodel.Feature{
		{Name: "a", Type: "string", Shape: []int64{}, Optional: true}, {Name: "b", Type: "float32", Shape: []int64{-1, 2}, Optional: true, Sequence: true},
	}}
}

func TestExamplesTakeTheInputsShape(t *testing.T) {
	for _, test := range []struct {
		text  string
		shape []int64
		want  string
	}{
		{`{}`, []int64{}, "string[]"},
		{`[{}]`, []int64{}, "string[]"},
		{`{}`, nil, "string[1]"},
		{`[{}, "", {"b64": "CgA="}]`, []int64{-1}, "string[3]"},
		{`[{}, {}]`, []int64{-1, 1}, "string[2, 1]"},
		{`[[{}, {}]]`, []int64{-1, -1}, "string[1, 2]"},
		{`[]`, []int64{-1}, "string[0]"},
		{`["{"]`, []int64{-1}, "string[1]"},
		{`{"b64": "CgA="}`, []int64{}, "string[]"},
		{`[{}, {}]`, []int64{}, "cannot take 2 examples: its shape is [2], which does not fit []"},
		{`[{}, null]`, []int64{-1}, "example 1: it is neither an object nor a serialized Example"},
		{`[{}, {"a": NaN}]`, []int64{-1}, `example 1: feature "a" is of type string, which cannot hold the float NaN`},
		{`{"a": {"b64": "?"}}`, []int64{-1}, `under "a": "b64" must hold standard base64`},
	} {
		got, err := Parse([]byte(test.text), examplesInput(test.shape))
		if err != nil {
			require.ErrorContains(t, err, test.want)
		} else {
			require.Equal(t, test.want, got.String())
		}
	}
	_, err := NewExamples(savedmodel.Tensor{}, nil)
	require.ErrorContains(t, err, "check the input's name")
}

func FuzzParseExamples(f *testing.F) {
	f.Add(`[{"a": {"b64": "CgA="}, "b": [[[1, NaN]], [-Infinity, 2e3]], "c": [true]}, "x"]`)
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := Parse([]byte(text), examplesInput(nil)); err == nil {
			require.NoError(t, got.value.Check())
		}
	})
}
