package servingjson

import (
	"bufio"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	examplepb "github.com/wamuir/graft/tensorflow/core/example/example_protos_go_proto"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var (
	floats  = Forms{"x": {Type: tfpb.DataType_DT_FLOAT}}
	texts   = Forms{"x": {Type: tfpb.DataType_DT_STRING}}
	several = Forms{"n": {Type: tfpb.DataType_DT_INT64}, "s_bytes": {Type: tfpb.DataType_DT_STRING}}
	ragged  = Forms{"x": {Type: tfpb.DataType_DT_INT32, RaggedRank: 1}}
	sparse  = Forms{"x": {Type: tfpb.DataType_DT_INT32, Sparse: true}}
	doubles = Forms{"x": {Type: tfpb.DataType_DT_DOUBLE}}
)

func upTo(left int64) servingwire.Charge {
	return func(bytes int64) error {
		if left -= bytes; left < 0 {
			return errors.New("over the limit")
		}
		return nil
	}
}

func written(t *testing.T, reply Reply) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	require.NoError(t, errors.Join(reply(out), out.Flush()))
	return strings.TrimSuffix(text.String(), "\n")
}

// echo answers a body as a model would whose outputs are its inputs.
func echo(t *testing.T, forms Forms, body string) (string, error) {
	request, err := Read(body)
	if err != nil {
		return "", err
	}
	values, err := request.Inputs(forms, upTo(1<<12))
	if err != nil {
		return "", err
	}
	for _, value := range values {
		require.NoError(t, value.Check())
	}
	reply, err := Predictions(values, request.ByRows())
	if err != nil {
		return "", err
	}
	return written(t, reply), nil
}

type exchange struct {
	forms      Forms
	body, want string
}

var answered = []exchange{
	{floats, `{"instances": [0, 1.5, -0, NaN, Infinity, -Infinity, "NaN"]}`, `{"predictions":[0.0,1.5,-0.0,NaN,Infinity,-Infinity,NaN]}`},
	// Floats are written as by C's %g: with six digits, or with nine if six would lose the value.
	{floats, `{"inputs": [0.2, 100000, 9000000, 0.00003, 0.0003, 0.8650984, 16777216]}`, `{"outputs":[0.2,100000.0,9e+06,3e-05,0.0003,0.865098417,16777216.0]}`},
	{doubles, `{"inputs": [0.1, 0.1234567, 1e300]}`, `{"outputs":[0.1,0.1234567,1e+300]}`},
	{floats, `{"instances": [{"x": [[1], [2]]}, {"x": [[3], [4]]}], "signature_name": "s"}`, `{"predictions":[[[1.0],[2.0]],[[3.0],[4.0]]]}`},
	{floats, `{"instances": [[], []]}`, `{"predictions":[[],[]]}`},
	{floats, `{"inputs": 2, "parameters": {"a": [null]}}`, `{"outputs":2.0}`},
	{floats, `{"inputs": {"id": "unread", "x": []}}`, `{"outputs":[]}`},
	{texts, `{"instances": [{"b64": "/w=="}, "\u00e9\ud83d\ude00\"\n<"]}`, `{"predictions":[{"b64":"/w=="},"é😀\"\n<"]}`},
	{texts, `{"inputs": {"b64": "aGk="}}`, `{"outputs":"hi"}`},
	{texts, `{"inputs": ["NaN"]}`, `{"outputs":["NaN"]}`},
	{several, `{"instances": [{"n": 9007199254740993, "s_bytes": "a"}, {"s_bytes": "", "n": 3.0}]}`,
		`{"predictions":[{"n":9007199254740993,"s_bytes":{"b64":"YQ=="}},{"n":3,"s_bytes":{"b64":""}}]}`},
	{several, `{"inputs": {"n": [1, 2], "s_bytes": "a"}}`, `{"outputs":{"n":[1,2],"s_bytes":{"b64":"YQ=="}}}`},
	{ragged, `{"instances": [{"x": [1, 2]}, {"x": []}]}`, `{"predictions":[[1,2],[]]}`},
	{sparse, `{"inputs": {"x": {"indices": [[1]], "values": [7], "dense_shape": [2]}}}`, `{"outputs":{"indices":[[1]],"values":[7],"dense_shape":[2]}}`},
}

var refused = []exchange{
	{floats, ``, "the body is not JSON: it is empty"},
	{floats, `[1]`, "must be an object"},
	{floats, `{}`, `either "instances" or "inputs"`},
	{floats, `{"inputs": 1, "instances": [1]}`, `either "instances" or "inputs"`},
	{floats, `{"inputs": 1, "inputs": 2}`, `"inputs" twice`},
	{floats, `{"inputs": {"x": 1, "x": 2}}`, `"x" is given twice`},
	{floats, `{"instances": [{"x": 1, "x": 2}]}`, `"x" twice`},
	{floats, `{"inputs": 1, "signature_name": 1}`, "must be a string"},
	{floats, `{"instances": []}`, "at least one item"},
	{floats, `{"instances": 1}`, "must be a list"},
	{floats, `{"instances": [{"x": 1}, 2]}`, "instance 1 must be an object"},
	{floats, `{"instances": [1, {"x": 1}]}`, "JSON object"},
	{floats, `{"instances": [[1, 2], [3]]}`, "the one at [1] is unlike the first"},
	{floats, `{"instances": [{"x": [1]}, {"x": 1}]}`, "rows differ"},
	{floats, `{"instances": [1, null]}`, "at [1]: null is not of type float32"},
	{floats, `{"instances": ["1"]}`, `"1" is not of type float32`},
	{floats, `{"instances": [1e39]}`, "too large for float32"},
	{floats, `{"instances": [{"x": 1, "y": 1}]}`, `no input "y"`},
	{floats, `{"inputs": {"y": 1}}`, `no input "y"`},
	{floats, `{"inputs": [` + strings.Repeat("1,", 1024) + `1]}`, "over the limit"},
	{texts, `{"inputs": {"b64": "-_-_"}}`, "standard base64"},
	{several, `{"instances": [1]}`, "must be an object that names the inputs"},
	{several, `{"instances": [{"n": 1.5}]}`, "1.5 is not of type int64"},
	{several, `{"instances": [{"n": NaN}]}`, "NaN is not of type int64"},
	{several, `{"instances": [{"n": 1}, {"n": 1, "s_bytes": ""}]}`, `"s_bytes" is missing from instance 0`},
	{several, `{"instances": [{"n": 1, "s_bytes": ""}, {"n": 1}]}`, `"s_bytes" is missing from instance 1`},
	{sparse, `{"instances": [{"x": 1}]}`, "it is sparse"},
}

func TestPredictBodies(t *testing.T) {
	for _, test := range answered {
		got, err := echo(t, test.forms, test.body)
		require.NoError(t, err, test.body)
		require.Equal(t, test.want, got)
	}
	for _, test := range refused {
		_, err := echo(t, test.forms, test.body)
		require.ErrorContains(t, err, test.want, test.body)
	}
}

func TestOutputsThatHaveNoCommonRows(t *testing.T) {
	of := func(shape ...int64) tensor.Value {
		count, _ := tensor.Count(shape)
		return tensor.Value{Elements: tensor.FromInts(tfpb.DataType_DT_INT32, make([]int64, count), shape...)}
	}
	for want, outputs := range map[string]map[string]tensor.Value{
		`"a" has no rows`:               {"a": of()},
		`"a" has 1 rows, and "b" has 2`: {"a": of(1), "b": of(2)},
		"over a million empty lists":    {"a": of(1, math.MaxInt32, 0)},
	} {
		_, err := Predictions(outputs, true)
		require.ErrorContains(t, err, want)
	}
}

// A reply, sent back as a request, must get the same reply.
func FuzzPredictBodies(f *testing.F) {
	all := append(answered, refused...)
	for i, test := range all {
		f.Add(test.body, uint(i))
	}
	f.Fuzz(func(t *testing.T, body string, choice uint) {
		forms := all[choice%uint(len(all))].forms
		reply, err := echo(t, forms, body)
		if err != nil || len(forms) > 1 && !strings.Contains(reply, `"n":`) || forms["x"].Sparse || reply == `{"predictions":[]}` {
			return
		}
		body = strings.Replace(strings.Replace(reply, `{"predictions"`, `{"instances"`, 1), `{"outputs"`, `{"inputs"`, 1)
		again, err := echo(t, forms, body)
		require.NoError(t, err, body)
		require.Equal(t, reply, again)
	})
}

var features = example.Types{"age": example.Float, "tags": example.Int, "city": example.String}

func examplesOf(t *testing.T, body string) (parsed []*examplepb.Example, err error) {
	request, err := Read(body)
	if err != nil {
		return nil, err
	}
	serialized, err := request.Examples(features, upTo(1<<20))
	if err != nil {
		return nil, err
	}
	for _, one := range serialized.Strings {
		parsed = append(parsed, &examplepb.Example{})
		require.NoError(t, proto.Unmarshal([]byte(one), parsed[len(parsed)-1]))
	}
	return parsed, nil
}

var long = strings.Repeat("a", 70000)

var exampleBodies = map[string][]map[string]string{
	`{"examples": [{"age": 31, "tags": [4, 7.0, -1, true], "city": "Oslo"}, {}]}`: {
		{"age": `float_list {value: 31}`, "tags": `int64_list {value: [4, 7, -1, 1]}`, "city": `bytes_list {value: "Oslo"}`}, {},
	},
	`{"examples": [{"age": NaN, "tags": [], "city": null}]}`: {{"age": `float_list {value: nan}`, "tags": `int64_list {}`}},
	`{"examples": [{"a": 1, "b": [1, 2.5], "c": ["x", {"b64": "/w=="}], "d": [], "e": false}]}`: {{
		"a": `int64_list {value: 1}`, "b": `float_list {value: [1, 2.5]}`, "c": `bytes_list {value: ["x", "\377"]}`, "d": ``, "e": `int64_list {value: 0}`,
	}},
	`{"examples": [{"age": 1}, {}, {"city": "` + long + `"}, {}], "context": {"age": 2}}`: {
		{"age": `float_list {value: 1}`}, {"age": `float_list {value: 2}`},
		{"age": `float_list {value: 2}`, "city": `bytes_list {value: "` + long + `"}`}, {"age": `float_list {value: 2}`},
	},
}

func TestExamplesAreThoseOfTensorFlowsOwnProto(t *testing.T) {
	for body, want := range exampleBodies {
		got, err := examplesOf(t, body)
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i, one := range got {
			require.Len(t, one.GetFeatures().GetFeature(), len(want[i]))
			for key, text := range want[i] {
				feature := &examplepb.Feature{}
				require.NoError(t, prototext.Unmarshal([]byte(text), feature))
				require.True(t, proto.Equal(feature, one.GetFeatures().GetFeature()[key]), "%s: %.200v", key, one)
			}
		}
	}
	for body, want := range map[string]string{
		`{"instances": [{}]}`:                   `must have "examples"`,
		`{"examples": []}`:                      "at least one item",
		`{"examples": [{}, 1]}`:                 "example 1: it must be an object",
		`{"examples": [{}], "context": []}`:     "the context: it must be an object",
		`{"examples": [{"age": "31"}]}`:         `"age" is of type float32, which cannot hold "31"`,
		`{"examples": [{"age": 1e39}]}`:         "cannot hold 1e39",
		`{"examples": [{"tags": [1, 2.5]}]}`:    "cannot hold 2.5",
		`{"examples": [{"tags": [[1]]}]}`:       "one flat list",
		`{"examples": [{"other": [1, "a"]}]}`:   "cannot hold 1",
		`{"examples": [{"other": {"a": 1}}]}`:   "cannot hold {",
		`{"examples": [{"city": {"b64":"!"}}]}`: "standard base64",
		`{"context": {"city": "` + long + `"}, "examples": [` + strings.Repeat("{},", 20) + `{}]}`: "over the limit",
	} {
		_, err := examplesOf(t, body)
		require.ErrorContains(t, err, want)
	}
}

// The check is in examplesOf, which requires every Example that it gets to parse.
func FuzzExamples(f *testing.F) {
	for body := range exampleBodies {
		f.Add(strings.ReplaceAll(body, long, long[:200]))
	}
	f.Fuzz(func(t *testing.T, body string) { _, _ = examplesOf(t, body) })
}

func TestResults(t *testing.T) {
	scores := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT}
	scores.AppendFloat(0.25)
	scores.AppendFloat(4)
	for want, result := range map[string]*servingwire.Result{
		`{"results":[0.25,4.0]}`:               {Examples: 2, Regressed: true, Scores: scores},
		`{"results":[[["a",0.25],["b",4.0]]]}`: {Examples: 1, Classes: 2, Scores: scores, Labels: []string{"a", "b"}},
		`{"results":[[["",0.25]],[["",4.0]]]}`: {Examples: 2, Classes: 1, Scores: scores},
		`{"results":[[["a",0.0]]]}`:            {Examples: 1, Classes: 1, Labels: []string{"a"}},
	} {
		require.Equal(t, want, written(t, Results(result)))
	}
}
