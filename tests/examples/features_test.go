// Package examples tests tf.Examples and warming up, on a real TensorFlow. testdata/generate.py writes the models.
package examples

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

type (
	tensors = map[string]inference.Tensor
	object  = map[string]any
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var cold = &inference.Options{SkipWarmUp: true}

const (
	small     = "age float32[], required; city string[], optional; tags sparse int64[?]"
	sequences = "age float32[], required; city string[], optional; clicks sequence of int64[2], required; " +
		"prices sequence of float32[], optional; queries sequence of sparse string[?]; tags sparse int64[?]"
)

// features holds those of each model's signatures, which have one input each.
var features = map[string]map[string]string{
	"functions": {
		"serving_default": "age float32[], required; city string[], optional; grid int64[2, 3], optional; " +
			"pairs float32[?, 2], optional; tags sparse int64[?]; words ragged string[?]",
		"single": small, "any_shape": small, "nested": small, "several": small, "mapped": small, "keras": small,
		"branches": "age float32[], required; item int64[], optional; rank any type[?], optional",
		"sequence": sequences, "plain": "",
	},
	"old_ops":   {"batch": small, "single": small, "sequence": sequences, "single_sequence": sequences},
	"estimator": {"serving_default": small, "regression": small, "predict": small},
}

func TestOpenFindsTheFeaturesOfEachSpelling(t *testing.T) {
	for name, want := range features {
		got := map[string]string{}
		for key, signature := range must(savedmodel.Open("testdata/" + name)).Signatures {
			var listed []string
			for _, input := range signature.Inputs {
				for _, feature := range input.Features {
					listed = append(listed, fmt.Sprint(feature.Name, " ", feature))
				}
			}
			got[key] = strings.Join(listed, "; ")
		}
		require.Equal(t, want, got, name)
	}
}

// The verdict is true both ways: each parser takes an example with only the required features, and none without them.
func TestEachSpellingNeedsJustItsRequiredFeatures(t *testing.T) {
	for name, keys := range features {
		model := harness.Serve(t, "testdata/"+name, cold)
		for key := range keys {
			for inputName, input := range model.Info().Signatures[key].Inputs {
				if input.Features == nil {
					continue
				}
				call := func(input savedmodel.Tensor, text string) error {
					_, err := model.Call(t.Context(), key, tensors{inputName: must(inference.Parse([]byte(text), input))})
					return err
				}
				require.NoError(t, call(input, `{"age": 3, "clicks": [[1, 2]]}`), "%s %s", name, key)
				_, err := inference.Parse([]byte(`{"clicks": [[1, 2]]}`), input)
				require.Error(t, err, "%s %s", name, key)
				input.Features = []savedmodel.Feature{{Name: "other", Optional: true}}
				require.Regexp(t, `\b(age|clicks)\b`, call(input, `{}`), "%s %s", name, key)
			}
		}
	}
}

func TestRunTakesObjects(t *testing.T) {
	result := harness.Command(t, nil, "run", "testdata/estimator", "--input", `[{"age": 3, "label": "a=b"}, {"age": 0.5, "tags": [1]}]`)
	require.Contains(t, result.Stdout, "[[6,-6],[1,-1]]", result)

	result = harness.Command(t, nil, "run", "testdata/estimator", "--input", `inputs={"age": 3, "ctiy": "Oslo"}`)
	require.NotZero(t, result.Code)
	require.Contains(t, result.Stderr, `the model reads no "ctiy": rename it to "city"`)
}
