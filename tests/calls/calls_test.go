// Package calls tests package inference on a real TensorFlow. testdata/generate.py writes the model.
package calls

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

type tensors = map[string]inference.Tensor

const modelDir = "testdata/model"

var onFallback = &inference.Options{Loader: []loader.Option{loader.WithMode(loader.Fallback)}}

// shared serves the tests that leave a model as it was.
var shared = sync.OnceValue(func() *inference.Model { return must(inference.Load(context.Background(), modelDir, onFallback)) })

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func vector[T inference.Element](values ...T) inference.Tensor {
	return must(inference.NewTensor(values, int64(len(values))))
}

func scalar[T inference.Element](value T) inference.Tensor {
	return must(inference.NewTensor([]T{value}))
}

func call(t testing.TB, model *inference.Model, signature string, inputs tensors) tensors {
	t.Helper()
	outputs, err := model.Call(t.Context(), signature, inputs)
	require.NoError(t, err)
	return outputs
}

func text(t inference.Tensor) string { return fmt.Sprintf("%v %s", t, must(t.MarshalJSON())) }

func edited(t testing.TB, edit func(*tfpb.MetaGraphDef)) string {
	return (&harness.Fixture{Model: modelDir}).Edit(t, func(model *tfpb.SavedModel) { edit(model.GetMetaGraphs()[0]) })
}

// sample makes tensors of one type, and checks those that come back.
type sample func(shape ...int64) (inference.Tensor, func(*testing.T, inference.Tensor))

func sampleOf[T inference.Element](values ...T) sample {
	return func(shape ...int64) (inference.Tensor, func(*testing.T, inference.Tensor)) {
		count := int64(1)
		for _, size := range shape {
			count *= size
		}
		return must(inference.NewTensor(values[:count], shape...)), func(t *testing.T, got inference.Tensor) {
			require.Equal(t, append([]int64{}, shape...), got.Shape())
			require.Equal(t, values[:count], append([]T{}, must(inference.Values[T](got))...))
		}
	}
}

func TestEveryTypeComesBackInEveryShape(t *testing.T) {
	samples := map[string]sample{
		"bool": sampleOf(true, false), "string": sampleOf(strings.Repeat("\x00\xffé", 99), ""),
		"int8": sampleOf[int8](math.MinInt8, 1), "int16": sampleOf[int16](math.MinInt16, 1),
		"int32": sampleOf[int32](math.MinInt32, 1), "int64": sampleOf[int64](math.MinInt64, 1),
		"uint8": sampleOf[uint8](math.MaxUint8, 1), "uint16": sampleOf[uint16](math.MaxUint16, 1),
		"uint32": sampleOf[uint32](math.MaxUint32, 1), "uint64": sampleOf[uint64](math.MaxUint64, 1),
		"float16": sampleOf(inference.NewFloat16(1.5), 1), "bfloat16": sampleOf(inference.NewBFloat16(1.5), 1),
		"float32": sampleOf[float32](0.1, -2), "float64": sampleOf(0.1, -2),
		"complex64": sampleOf[complex64](1+2i, -3i), "complex128": sampleOf(0.1+2i, -3i),
	}
	for _, shape := range [][]int64{{}, {2}, {1, 2, 1}, {0}, {3, 0}} {
		inputs, checks := tensors{}, map[string]func(*testing.T, inference.Tensor){}
		for name, sample := range samples {
			inputs[name], checks[name] = sample(shape...)
		}
		outputs := call(t, shared(), "echo", inputs)
		for name, check := range checks {
			require.Equal(t, name, outputs[name].Type())
			check(t, outputs[name])
			check(t, must(inference.Parse(must(outputs[name].MarshalJSON()), shared().Info().Signatures["echo"].Inputs[name])))
			check(t, must(inference.Parse(must(outputs[name].MarshalNPY()), shared().Info().Signatures["echo"].Inputs[name])))
		}
	}
}

func TestHalfFloatsAreTensorFlows(t *testing.T) {
	outputs := call(t, shared(), "half", tensors{"a": vector(inference.NewFloat16(-1.5)), "b": vector(inference.NewBFloat16(0.25))})
	require.EqualValues(t, -1.5, must(inference.Values[inference.BFloat16](outputs["a"]))[0].Float32())
	require.EqualValues(t, 0.25, must(inference.Values[inference.Float16](outputs["b"]))[0].Float32())
}

func TestRaggedAndSparseOutputs(t *testing.T) {
	outputs := call(t, shared(), "split", tensors{"text": vector("a bc", "", "d")})
	require.Equal(t, `ragged string[3, ?] [["a","bc"],[],["d"]]`, text(outputs["words"]))
	require.Equal(t, [][]int64{{0, 2, 2, 3}, {0, 1, 3, 4}}, outputs["bytes"].RowSplits())
	require.Equal(t, []string{"a", "b", "c", "d"}, must(inference.Values[string](outputs["bytes"])))
	require.Equal(t, `sparse string[3, 2] {"indices":[[0,0],[0,1],[2,0]],"values":["a","bc","d"],"dense_shape":[3,2]}`, text(outputs["sparse"]))
	require.Equal(t, `  input  text: string[?]
  output bytes: ragged string[?, ?, ?]
  output sparse: sparse string[?, ?]
  output words: ragged string[?, ?]`, shared().Info().Signatures["split"].String())

	outputs = call(t, shared(), "split", tensors{"text": vector[string]()})
	require.Equal(t, `ragged string[0, ?, ?] []`, text(outputs["bytes"]))
	require.NotNil(t, outputs["sparse"].Indices())
}

func TestRaggedAndSparseInputs(t *testing.T) {
	ragged := must(inference.NewRagged(vector[int32](1, 2, 4), []int64{0, 2, 2, 3}))
	require.Equal(t, "int32[3] [3,0,4]", text(call(t, shared(), "ragged", tensors{"x": ragged})["y"]))
	sparse := must(inference.NewSparse(vector[int32](7, 8), []int64{0, 1, 1, 2}, 2, 3))
	require.Equal(t, "int32[2, 3] [[0,7,0],[0,0,8]]", text(call(t, shared(), "sparse", tensors{"x": sparse})["y"]))
}

func TestDefaults(t *testing.T) {
	inGraph := edited(t, func(meta *tfpb.MetaGraphDef) {
		def := meta.GetSignatureDef()["serving_default"]
		for _, node := range meta.GetGraphDef().GetNode() {
			if node.GetName() == "serving_default_factor" {
				node.Op, node.Input = "PlaceholderWithDefault", []string{"two"}
			}
		}
		meta.GraphDef.Node = append(meta.GraphDef.Node, &tfpb.NodeDef{Name: "two", Op: "Const", Attr: map[string]*tfpb.AttrValue{
			"dtype": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "value": tfpb.TensorAttr(def.GetDefaults()["factor"]),
		}})
		def.Defaults = nil
	})
	for _, model := range []*inference.Model{shared(), harness.Serve(t, inGraph, onFallback)} {
		require.Equal(t, "float32[1] [6]", text(call(t, model, "", tensors{"x": vector[float32](3)})["y"]))
		require.Equal(t, "float32[1] [15]", text(call(t, model, "", tensors{"x": vector[float32](3), "factor": scalar[float32](5)})["y"]))
	}
}

func TestAWrongCallShowsTheSignature(t *testing.T) {
	x := vector[float32](1)
	for _, test := range []struct {
		signature   string
		inputs      tensors
		code, cause string
	}{
		{"serving_default", nil, "INVALID_ARGUMENT", `input "x": it is missing`},
		{"serving_default", tensors{"x": x, "y": x}, "INVALID_ARGUMENT", `the model has no input "y"`},
		{"serving_default", tensors{"x": vector(1.0)}, "INVALID_ARGUMENT", "its type is float64, not float32"},
		{"serving_default", tensors{"x": x, "factor": x}, "INVALID_ARGUMENT", "its shape is [1], which does not fit []"},
		{"serving_default", tensors{"x": {}}, "INVALID_ARGUMENT", "the zero Tensor"},
		{"serving_default", tensors{"x": must(inference.NewSparse(x, []int64{0}, 1))}, "INVALID_ARGUMENT", "it is sparse, not dense"},
		{"ragged", tensors{"x": vector[int32](1)}, "INVALID_ARGUMENT", "it is dense, not of ragged rank 1"},
		{"sparse", tensors{"x": must(inference.NewSparse(vector[int32](1), []int64{0}, 1))}, "INVALID_ARGUMENT", "does not fit [?, ?]"},
		{"handle", nil, "UNIMPLEMENTED", `output "y" is not a dense, ragged or sparse tensor`},
	} {
		_, err := shared().Call(t.Context(), test.signature, test.inputs)
		require.Equal(t, test.code, codeOf(t, err))
		require.ErrorContains(t, err, test.cause)
		require.ErrorContains(t, err, shared().Info().Signatures[test.signature].String())
	}
	_, err := shared().Call(t.Context(), "other", nil)
	require.ErrorContains(t, err, `no signature "other": use one of count, distance, `)
	_, err = shared().Call(t.Context(), "zeros", tensors{"shape": vector[int32](-1)})
	require.Equal(t, "INVALID_ARGUMENT", codeOf(t, err), "TensorFlow's own status")
}

func codeOf(t *testing.T, err error) string {
	t.Helper()
	var failure *inference.Error
	require.ErrorAs(t, err, &failure)
	return failure.Code
}

// A variable takes over the buffer that it is assigned.
func TestAModelCanKeepTheStringsThatItIsFed(t *testing.T) {
	model, long := harness.Serve(t, modelDir, onFallback), strings.Repeat("kept ", 20)
	call(t, model, "remember", tensors{"text": vector(long, "short")})
	call(t, model, "text", tensors{"text": vector(strings.Repeat("gone ", 20), "")})
	require.Equal(t, []string{long, "short"}, must(inference.Values[string](call(t, model, "recall", nil)["text"])))
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	errs := make([]error, 300) // more than can be in TensorFlow at once
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			want := fmt.Sprintf("%040d", i)
			outputs, err := shared().Call(t.Context(), "text", tensors{"text": vector(want)})
			if got, _ := inference.Values[string](outputs["text"]); len(got) != 1 || got[0] != want {
				errs[i] = errors.Join(err, fmt.Errorf("got %q, want %q", got, want))
			}
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(errs...))
}
