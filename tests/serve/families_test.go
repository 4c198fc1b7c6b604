package serve

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// nested returns a tensor's elements as JSON has them.
func nested(t tensor.Tensor, first int, shape []int64) any {
	switch {
	case len(shape) > 0:
		rows := make([]any, shape[0])
		for i := range rows {
			rows[i] = nested(t, first+i*int(tensor.Elements(shape[1:])), shape[1:])
		}
		return rows
	case t.Strings != nil:
		return t.Strings[first]
	case tensor.KindOf(t.Type) == tensor.Float:
		return t.Float(first)
	}
	return float64(t.Int(first))
}

func requireNear(t *testing.T, want, got any, tolerance float64) {
	rows, isList := want.([]any)
	if !isList {
		require.InDelta(t, want, got, tolerance)
		return
	}
	require.Len(t, got, len(rows))
	for i := range rows {
		requireNear(t, rows[i], got.([]any)[i], tolerance)
	}
}

func TestOneServerAnswersForAForestATokenizerAndAnAddonsModel(t *testing.T) {
	names, config := []string{"forest", "bert_tokenizer", "mish"}, ""
	for _, name := range names {
		config += fmt.Sprintf("config { name: %q base_path: %q }", name, harness.Load(t, name).Model)
	}
	server := served.Command(t, "--model_config_file="+harness.Write(t, "model_config_list {"+config+"}", t.TempDir(), "models.config"), "--mode=native")
	for _, name := range names {
		fixture, inputs := harness.Load(t, name), map[string]any{}
		for key, input := range fixture.Inputs {
			inputs[key] = nested(input, 0, input.Shape)
		}
		request, err := json.Marshal(map[string]any{"inputs": inputs})
		require.NoError(t, err)
		var reply struct{ Outputs any }
		require.NoError(t, json.Unmarshal([]byte(server.Expect(t, 200, "/v1/models/"+name+":predict", string(request))), &reply))
		require.Len(t, fixture.Expected, 1)
		for _, want := range fixture.Expected {
			requireNear(t, nested(want, 0, want.Shape), reply.Outputs, fixture.Atol)
		}
	}
}
