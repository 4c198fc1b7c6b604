//go:build slow

package examples

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestInspectListsFeaturesAndMethods(t *testing.T) {
	require.Contains(t, harness.Command(t, nil, "inspect", "testdata/estimator").Stdout, `Signature regression:
  input  inputs: string[?]
    feature age: float32[], required
    feature city: string[], optional
    feature tags: sparse int64[?]
  output outputs: float32[?]
  method tensorflow/serving/regress
`)
	var result struct {
		Signatures map[string]struct {
			Method string `json:"method_name"`
			Inputs map[string]struct{ Features json.RawMessage }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(harness.Command(t, nil, "inspect", "--json", "testdata/estimator").Stdout), &result))
	require.Equal(t, "tensorflow/serving/classify", result.Signatures["serving_default"].Method)
	require.JSONEq(t, `[
		{"name": "age", "type": "float32", "shape": []},
		{"name": "city", "type": "string", "shape": [], "optional": true},
		{"name": "tags", "type": "int64", "shape": [-1], "optional": true, "sparse": true}
	]`, string(result.Signatures["serving_default"].Inputs["inputs"].Features))
}
