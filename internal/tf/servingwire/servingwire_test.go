package servingwire

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errLimit = errors.New("over the limit")

func upTo(left int64) Charge {
	return func(bytes int64) error {
		if left -= bytes; left < 0 {
			return errLimit
		}
		return nil
	}
}

func encode(t testing.TB, message proto.Message, text string) []byte {
	require.NoError(t, prototext.Unmarshal([]byte(text), message), text)
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return data
}

const three = ` tensor_shape {dim {size: 3}} `

// encodings maps a TensorProto, in text format, to its value as JSON.
var encodings = map[string]string{
	`dtype: DT_FLOAT float_val: 1.5`:                             `1.5`,
	`dtype: DT_FLOAT` + three + `float_val: [1, nan, -inf]`:      `[1,"NaN","-Infinity"]`,
	`dtype: DT_FLOAT` + three + `float_val: [1, 2]`:              `[1,2,2]`,
	`dtype: DT_FLOAT` + three:                                    `[0,0,0]`,
	`dtype: DT_FLOAT tensor_shape {dim {size: 2} dim {}}`:        `[[],[]]`,
	`dtype: DT_FLOAT tensor_content: "\0\0\300?" float_val: 9`:   `1.5`,
	`dtype: DT_DOUBLE` + three + `double_val: 0.1`:               `[0.1,0.1,0.1]`,
	`dtype: DT_HALF half_val: 15872`:                             `1.5`,
	`dtype: DT_HALF half_val: -16896`:                            `-1.5`,
	`dtype: DT_BFLOAT16 half_val: 16320`:                         `1.5`,
	`dtype: DT_INT8` + three + `int_val: [-128, 127]`:            `[-128,127,127]`,
	`dtype: DT_INT16 int_val: -300`:                              `-300`,
	`dtype: DT_INT32 int_val: -2147483648`:                       `-2147483648`,
	`dtype: DT_INT64 int64_val: -9223372036854775808`:            `-9223372036854775808`,
	`dtype: DT_UINT8 int_val: 255`:                               `255`,
	`dtype: DT_UINT16 int_val: 65535`:                            `65535`,
	`dtype: DT_UINT32 uint32_val: 4294967295`:                    `4294967295`,
	`dtype: DT_UINT64 uint64_val: 18446744073709551615`:          `18446744073709551615`,
	`dtype: DT_BOOL` + three + `bool_val: [false, true]`:         `[false,true,true]`,
	`dtype: DT_COMPLEX64` + three + `scomplex_val: [1, 2, 3, 4]`: `[[1,2],[3,4],[3,4]]`,
	`dtype: DT_COMPLEX128 dcomplex_val: [1, -2]`:                 `[1,-2]`,
	`dtype: DT_STRING` + three + `string_val: ["", "\377"]`:      `["",{"b64":"/w=="},{"b64":"/w=="}]`,
	`dtype: DT_STRING` + three:                                   `["","",""]`,
	`dtype: DT_STRING` + three + `tensor_content: "\1\0\2abc"`:   `["a","","bc"]`,
}

// mistakes maps an invalid TensorProto, in text format, to a part of its error.
var mistakes = map[string]string{
	`dtype: DT_STRING` + three + `tensor_content: "\1\0\3abc"`:              `not that of 3 strings`,
	`dtype: DT_STRING string_val: ["a", "b"]`:                               `more values than the 1 of its shape`,
	`dtype: DT_FLOAT float_val: [1, 2]`:                                     `more values than the 1 of its shape`,
	`dtype: DT_FLOAT double_val: 1`:                                         `put them in float_val`,
	`dtype: DT_INT64 int_val: 1`:                                            `put them in int64_val`,
	`dtype: DT_FLOAT` + three + `tensor_content: "1234"`:                    `has 4 bytes, but float32[3] takes 12`,
	`dtype: DT_UINT8 int_val: 256`:                                          `256 in its int_val does not fit uint8`,
	`dtype: DT_BOOL tensor_content: "\2"`:                                   `neither 0 nor 1`,
	`dtype: DT_COMPLEX64 scomplex_val: 1`:                                   `imaginary part`,
	`float_val: 1`:                                                          `its dtype is DT_INVALID`,
	`dtype: DT_VARIANT`:                                                     `its dtype is DT_VARIANT`,
	`dtype: DT_FLOAT tensor_shape {unknown_rank: true}`:                     `unknown rank`,
	`dtype: DT_FLOAT tensor_shape {dim {size: -1}}`:                         `negative or too large`,
	`dtype: DT_FLOAT tensor_shape {dim {size: 1000000000000}}`:              `over the limit`,
	`dtype: DT_FLOAT tensor_shape {` + strings.Repeat(`dim {} `, 255) + `}`: `over 254 dimensions`,
	`dtype: DT_STRING tensor_shape {dim {size: 1000}} string_val: "` + strings.Repeat("a", 100) + `"`: `over the limit`,
}

func TestEveryEncodingOfATensor(t *testing.T) {
	for text, want := range encodings {
		got, err := ReadTensor(encode(t, &tfpb.TensorProto{}, text), upTo(1<<16))
		require.NoError(t, err, text)
		printed, err := tensorfile.EncodeJSON(tensor.Value{Elements: got})
		require.NoError(t, err)
		require.Equal(t, want, string(printed), text)
	}
	for text, want := range mistakes {
		_, err := ReadTensor(encode(t, &tfpb.TensorProto{}, text), upTo(1<<16))
		require.ErrorContains(t, err, want, text)
	}
}

func TestListsThatAreUnpackedOrAheadOfTheType(t *testing.T) {
	const shape = "\x12\x04\x12\x02\x08\x03"
	floats, err := ReadTensor([]byte("\x2d\x00\x00\xc0\x3f"+"\x2a\x04\x00\x00\x00\x40"+shape+"\x08\x01"), upTo(100))
	require.NoError(t, err)
	require.Equal(t, []float64{1.5, 2, 2}, []float64{floats.Float(0), floats.Float(1), floats.Float(2)})
	integers, err := ReadTensor([]byte("\x50\x07\x50\x08\x50\x09"+shape+"\x08\x09"), upTo(100))
	require.NoError(t, err)
	require.Equal(t, tensor.FromInts(tfpb.DataType_DT_INT64, []int64{7, 8, 9}, 3), integers)
}

func requireSame(t *testing.T, want *tfpb.TensorProto, got tensor.Tensor) {
	read, err := tensor.FromProto(want)
	require.NoError(t, err)
	require.True(t, proto.Equal(read.Proto(), got.Proto()), "%v\n%v", read, got)
}

// Generated code must agree with ReadTensor on any message that it accepts, and on each encoding that we write of the
// result.
func FuzzReadTensor(f *testing.F) {
	for _, table := range []map[string]string{encodings, mistakes} {
		for text := range table {
			f.Add(encode(f, &tfpb.TensorProto{}, text))
		}
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		got, err := ReadTensor(message, upTo(1<<16))
		if err != nil {
			return
		}
		require.NoError(t, got.Check())
		if want := (&tfpb.TensorProto{}); proto.Unmarshal(message, want) == nil { // generated code may refuse fields that we ignore
			requireSame(t, want, got)
		}
		for _, asContent := range []bool{false, true} {
			response := &servingpb.PredictResponse{}
			decode(t, PredictResponse(Spec{Version: new(int64)}, map[string]tensor.Tensor{"y": got}, asContent), response)
			requireSame(t, response.GetOutputs()["y"], got)
		}
	})
}

func decode(t *testing.T, m Message, into proto.Message) {
	data, err := m.Encode(upTo(int64(m.size)))
	require.NoError(t, err)
	require.Len(t, data, m.size)
	require.NoError(t, proto.Unmarshal(data, into))
}

func requireSpec(t *testing.T, want *servingpb.ModelSpec, got Spec) {
	require.Equal(t, []string{want.GetName(), want.GetVersionLabel(), want.GetSignatureName()}, []string{got.Name, got.Label, got.Signature})
	require.Equal(t, want.GetVersion() != nil, got.Version != nil)
	if got.Version != nil {
		require.Equal(t, want.GetVersion().GetValue(), *got.Version)
	}
}

func FuzzReadRequests(f *testing.F) {
	f.Add(encode(f, &servingpb.PredictRequest{}, `model_spec {name: "m" version {} signature_name: "s"} output_filter: ["a", "b"]
		inputs {key: "x" value {dtype: DT_FLOAT}}`))
	f.Add(encode(f, &servingpb.ExamplesRequest{}, `model_spec {version_label: "l"} input {example_list {examples: ["a", ""]}}`))
	f.Add(encode(f, &servingpb.MultiInferenceRequest{}, `tasks {model_spec {version {value: 7}} method_name: "m"} tasks {}
		input {example_list_with_context {examples: ["a", "b"] context: "c"}}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		predict := &servingpb.PredictRequest{}
		if got, err := ReadPredict(message); err == nil && proto.Unmarshal(message, predict) == nil {
			requireSpec(t, predict.GetModelSpec(), got.Spec)
			require.Equal(t, predict.GetOutputFilter(), got.Outputs)
			require.Len(t, got.Inputs, len(predict.GetInputs()))
		}
		single := &servingpb.ExamplesRequest{}
		if got, err := ReadOnExamples(message); err == nil && proto.Unmarshal(message, single) == nil {
			requireSpec(t, single.GetModelSpec(), got.Tasks[0].Spec)
			if examples, err := got.Examples(upTo(1 << 16)); err == nil {
				list := cmp.Or(single.GetInput().GetExampleList(), single.GetInput().GetExampleListWithContext())
				require.Len(t, examples.Strings, len(list.GetExamples()))
				for i, example := range list.GetExamples() {
					require.Equal(t, string(list.GetContext())+string(example), examples.Strings[i])
				}
			}
		}
		multi := &servingpb.MultiInferenceRequest{}
		if got, err := ReadMultiInference(message); err == nil && proto.Unmarshal(message, multi) == nil {
			require.Len(t, got.Tasks, len(multi.GetTasks()))
			for i, task := range multi.GetTasks() {
				requireSpec(t, task.GetModelSpec(), got.Tasks[i].Spec)
				require.Equal(t, task.GetMethodName(), got.Tasks[i].Method)
			}
		}
	})
}

func TestASmallRequestCannotTakeMuchMemory(t *testing.T) {
	_, err := ReadPredict([]byte(strings.Repeat("\x1a\x00", MaxNames+1)))
	require.ErrorContains(t, err, "over 10000 inputs or outputs")
	_, err = ReadMultiInference([]byte(strings.Repeat("\x0a\x00", MaxTasks+1)))
	require.ErrorContains(t, err, "over 100 tasks")
	request, err := ReadOnExamples(encode(t, &servingpb.ExamplesRequest{},
		`input {example_list_with_context {context: "`+strings.Repeat("a", 1000)+`"`+strings.Repeat(` examples: ""`, 1000)+`}}`))
	require.NoError(t, err)
	_, err = request.Examples(upTo(1 << 16))
	require.ErrorIs(t, err, errLimit)
}

func TestResults(t *testing.T) {
	version := int64(7)
	scores := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT}
	scores.AppendFloat(0.25)
	scores.AppendFloat(0)
	spec := Spec{Name: "m", Version: &version, Signature: "s"}
	const named = `model_spec {name: "m" version {value: 7} signature_name: "s"}`
	got, want := &servingpb.MultiInferenceResponse{}, &servingpb.MultiInferenceResponse{}
	decode(t, MultiInferenceResponse([]*Result{
		{Spec: spec, Examples: 2, Regressed: true, Scores: scores},
		{Spec: spec, Examples: 1, Classes: 2, Scores: scores, Labels: []string{"a", "b"}},
		{Spec: spec, Examples: 2, Classes: 1, Labels: []string{"a", "b"}},
	}), got)
	encode(t, want, `results {`+named+` regression_result {regressions {value: 0.25} regressions {}}}
		results {`+named+` classification_result {classifications {classes {label: "a" score: 0.25} classes {label: "b"}}}}
		results {`+named+` classification_result {classifications {classes {label: "a"}} classifications {classes {label: "b"}}}}`)
	require.True(t, proto.Equal(want, got), got)
}
