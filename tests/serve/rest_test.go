package serve

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

func zipped(t testing.TB, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestRESTPredictsOnEachVersionAndLabel(t *testing.T) {
	server := mount(t, tfserving.Options{})
	const body = `{"instances": [[-2, 0, 1]]}`
	check := func(text string) {
		var reply struct{ Predictions [][]float64 }
		require.NoError(t, json.Unmarshal([]byte(text), &reply))
		require.InDeltaSlice(t, []float64{-0.2525015, 0, 0.8650984}, reply.Predictions[0], 1e-6)
		require.Contains(t, text, ",0.0,")
	}
	for _, version := range []string{"", "/versions/123", "/versions/00000123", "/versions/7", "/labels/old%20one"} {
		check(server.Expect(t, 200, "/v1/models/mish"+version+":predict", body))
	}
	check(server.Expect(t, 200, "/V1/Models/mish:Predict?trace=1", "\ufeff"+body))
	check(server.Expect(t, 200, "/v1/models/mish:predict", zipped(t, body), "Content-Encoding", "gzip"))
	require.Contains(t, server.Expect(t, 400, "/v1/models/mish:predict", body, "Content-Encoding", "gzip"), "not compressed as it says")
	require.Contains(t, server.Expect(t, 415, "/v1/models/mish:predict", body, "Content-Encoding", "br"), "use gzip")
}

func TestRESTSignaturesOfEveryKind(t *testing.T) {
	server := mount(t, tfserving.Options{RESTTimeout: time.Second})
	for _, test := range []struct {
		signature, request string
		status             int
		reply              string
	}{
		{"", `"inputs": {"x": 1}`, 200, `{"outputs":2.0}`},
		{"", `"inputs": {"x": [[1], [2]], "factor": 3}`, 200, `{"outputs":[[3.0],[6.0]]}`},
		{"", `"inputs": {"x": 1, "facter": 3}`, 400, `no input \"facter\"`},
		{"", `"inputs": {"factor": 3}`, 400, `it is missing`},
		{"", `"instances": [{"x": [1, NaN, -Infinity]}]`, 200, `{"predictions":[[2.0,NaN,-Infinity]]}`},
		{"absent", `"inputs": 1`, 400, `serving_default`},
		{"floats", `"inputs": [[1]]`, 400, `does not fit [?]`},
		{"zeros", `"inputs": [1, 100000, 100000, 0]`, 400, "million empty lists"},
		{"zeros", `"inputs": [1000000, 1000000]`, 429, "the model failed"},
		{"zeros", `"inputs": [-1]`, 400, "the model failed"},
		{"zeros", `"instances": [2, 0]`, 200, `{"predictions":[[],[]]}`},
		{"text", `"instances": ["hi", {"b64": "/w=="}]`, 200,
			`{"predictions":[{"text":"hi","text_bytes":{"b64":"aGk="}},{"text":{"b64":"/w=="},"text_bytes":{"b64":"/w=="}}]}`},
		{"half", `"inputs": {"a": [1.5], "b": [-2]}`, 200, `{"outputs":{"a":[1.5],"b":[-2.0]}}`},
		{"split", `"inputs": ["a b", "c"]`, 200, `"words":[["a","b"],["c"]]`},
		{"split", `"instances": ["a b", "c"]`, 400, `has no rows`},
		{"ragged", `"instances": [[1, 2], []]`, 200, `{"predictions":[3,0]}`},
		{"sparse", `"inputs": {"x": {"indices": [[0, 1]], "values": [7], "dense_shape": [1, 2]}}`, 200, `{"outputs":[[0,7]]}`},
		{"handle", `"inputs": {}`, 501, `export a signature without it`},
		{"count", `"inputs": 3`, 200, `{"outputs":3}`},
		{"count", `"inputs": 9000000000000000000`, 504, `timeout of 1s`},
	} {
		body := fmt.Sprintf(`{"signature_name": %q, %s}`, test.signature, test.request)
		require.Contains(t, server.Expect(t, test.status, "/v1/models/calls:predict", body), test.reply)
	}
	long := "[" + strings.Repeat("0.5,", 100000) + "1.0]"
	require.Equal(t, `{"outputs":`+long+`}`, server.Expect(t, 200, "/v1/models/calls:predict", `{"signature_name": "floats", "inputs": `+long+`}`))
}

func TestRESTClassifiesAndRegresses(t *testing.T) {
	server := mount(t, tfserving.Options{})
	const url = "/v1/models/estimator"
	require.Equal(t, `{"results":[[["",6.0],["",-6.0]],[["",1.0],["",-1.0]]]}`,
		server.Expect(t, 200, url+":classify", `{"examples": [{"age": 3, "tags": [1, 2]}, {"age": 0.5, "label": "yes"}]}`))
	require.Equal(t, `{"results":[4.0,NaN]}`,
		server.Expect(t, 200, url+":regress", `{"signature_name": "regression", "context": {"age": 2.0}, "examples": [{}, {"age": NaN}]}`))
	require.Contains(t, server.Expect(t, 400, url+":regress", `{"examples": [{"age": 1}]}`), `an output named one of [\"outputs\"]`)
	require.Contains(t, server.Expect(t, 400, url+":classify", `{"examples": [{"age": "old"}]}`), "feature age: float32")
	require.Contains(t, server.Expect(t, 400, url+":classify", `{"examples": [{}]}`), "age")
	require.Contains(t, server.Expect(t, 400, "/v1/models/mish:classify", `{"examples": [{}]}`), "use predict")
}

func TestRESTStatusAndMetadata(t *testing.T) {
	server := mount(t, tfserving.Options{})
	available := func(version int) string {
		return fmt.Sprintf(`{"version": "%d", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}`, version)
	}
	for version, want := range map[string]string{"": available(123) + "," + available(7), "/versions/123": available(123), "/labels/old%20one": available(7)} {
		require.JSONEq(t, `{"model_version_status": [`+want+`]}`, server.Expect(t, 200, "/v1/models/mish"+version, ""))
	}
	const rest = `"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": "-1", "name": ""}, {"size": "3", "name": ""}], "unknown_rank": false}`
	require.JSONEq(t, `{"model_spec": {"name": "mish", "signature_name": "", "version": "7"},
		"metadata": {"signature_def": {"signature_def": {"serving_default": {"method_name": "tensorflow/serving/predict", "defaults": {},
		"inputs": {"x": {"name": "serving_default_x:0", `+rest+`}}, "outputs": {"y": {"name": "PartitionedCall:0", `+rest+`}}}}}}}`,
		server.Expect(t, 200, "/v1/models/mish/labels/old%20one/metadata", ""))
	methods := server.Expect(t, 200, "/v1/models/estimator/metadata", "")
	for _, method := range []string{"classify", "regress", "predict"} {
		require.Contains(t, methods, `"method_name": "tensorflow/serving/`+method+`"`)
	}
}

func TestRESTErrorsHaveTensorFlowServingsStatuses(t *testing.T) {
	server := mount(t, tfserving.Options{})
	const body = `{"instances": [[1, 2, 3]]}`
	for _, test := range []struct {
		path, body string
		status     int
		words      string
	}{
		{"/v1/models/other:predict", body, 404, `the models are ["calls" "estimator" "mish"]`},
		{"/v1/models/other", "", 404, "not found"},
		{"/v1/models/other/metadata", "", 404, "not found"},
		{"/v1/models/mish/versions/8:predict", body, 404, "it serves the versions [7 123]"},
		{"/v1/models/mish/versions/8", "", 404, "version 8"},
		{"/v1/models/mish/labels/new:predict", body, 400, `its labels are ["old one"]`},
		{"/v1/models/mish/versions/99999999999999999999:predict", body, 400, "too large"},
		{"/v1/models/mish:explain", body, 400, "malformed request"},
		{"/v1/models/mish:predict", "", 400, "malformed request: GET"},
		{"/v1/models/mish", body, 400, "malformed request: POST"},
		{"/v1/models", "", 400, "malformed request"},
		{"/", "", 404, "/v1/models/NAME"},
		{"/v1/models/mish:predict", body + "]", 400, "line 1, column 27"},
		{"/v1/models/mish:predict", `{"inputs": ` + strings.Repeat("[", 1<<20), 400, "nested over 300 deep"},
	} {
		var reply struct{ Error string }
		require.NoError(t, json.Unmarshal([]byte(server.Expect(t, test.status, test.path, test.body)), &reply))
		require.Contains(t, reply.Error, test.words)
	}
}

// The first is the request of TensorFlow Serving's tutorial, for its model of that signature.
func TestDimensionsOfSizeOneAreNotEnforced(t *testing.T) {
	withShape := func(shape ...int64) string {
		return harness.Load(t, "mish").Edit(t, func(model *tfpb.SavedModel) {
			model.GetMetaGraphs()[0].GetSignatureDef()["serving_default"].GetInputs()["x"].TensorShape = tfpb.Shape(shape)
		})
	}
	opts := &serving.Options{Poll: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler), Inference: inference.Options{Batching: &inference.Batching{}}}
	models, err := serving.Open(t.Context(), opts, serving.Model{Name: "column", Path: withShape(-1, 1)},
		serving.Model{Name: "row", Path: withShape(1, 3)}, serving.Model{Name: "scalar", Path: withShape()})
	require.NoError(t, err)
	defer models.Close()
	server, _ := served.Mount(t, models, tfserving.Options{})
	for _, test := range [][2]string{{"column", `[0.0,0.0,0.0]`}, {"row", `[[0.0,0.0,0.0],[0.0,0.0,0.0]]`}, {"scalar", `[0.0,0.0,0.0]`}} {
		require.Equal(t, `{"predictions":`+test[1]+`}`, server.Expect(t, 200, "/v1/models/"+test[0]+":predict", `{"instances": `+test[1]+`}`))
	}
	for _, test := range [][2]string{{"column", `[[0, 0, 0]]`}, {"column", `0`}, {"row", `[0, 0, 0]`}, {"row", `[[0, 0]]`}, {"scalar", `[[0, 0, 0]]`}} {
		require.Contains(t, server.Expect(t, 400, "/v1/models/"+test[0]+":predict", `{"inputs": `+test[1]+`}`), "does not fit")
	}
}
