package examples

import (
	"encoding/json"
	"flag"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// parsed is what the signature serving_default should give, less the padding of pairs.
type parsed struct {
	age         []float32
	city, words []string
	grid, tags  []int64
	pairs       [][]float32
}

func drawExample(t *rapid.T, want *parsed) object {
	texts := rapid.OneOf(rapid.String(), rapid.StringN(200, 300, -1), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	age := rapid.Float32().Draw(t, "age")
	one := object{"age": age}
	if rapid.Bool().Draw(t, "whole") {
		years := rapid.Int32().Draw(t, "years")
		age, one["age"] = float32(years), years
	}
	city, grid := "nowhere", []int64{1, 2, 3, 4, 5, 6}
	if rapid.Bool().Draw(t, "has city") {
		city = texts.Draw(t, "city")
		one["city"] = city
	}
	if rapid.Bool().Draw(t, "has grid") {
		grid = rapid.SliceOfN(rapid.Int64(), 6, 6).Draw(t, "grid")
		one["grid"] = rapid.SampledFrom([]any{grid, [][]int64{grid[:3], grid[3:]}}).Draw(t, "nesting")
	}
	pairs := slices.Concat(rapid.SliceOf(rapid.SliceOfN(rapid.Float32(), 2, 2)).Draw(t, "pairs")...)
	tags, words := rapid.SliceOf(rapid.Int64()).Draw(t, "tags"), rapid.SliceOf(texts).Draw(t, "words")
	one["pairs"], one["tags"], one["words"] = pairs, tags, words
	one["label"] = rapid.SampledFrom([]any{nil, 1, "x", []float64{0.5}, object{"a": 1}, []string{}}).Draw(t, "label")
	*want = parsed{
		append(want.age, age), append(want.city, city), append(want.words, words...),
		append(want.grid, grid...), append(want.tags, tags...), append(want.pairs, pairs),
	}
	return one
}

// asJSON puts the strings in base64, since they may hold any bytes.
func asJSON(examples []object) []byte {
	var list []object
	for _, one := range examples {
		encoded := object{}
		for key, value := range one {
			switch value := value.(type) {
			case string:
				encoded[key] = object{"b64": []byte(value)}
			case []string:
				items := []object{}
				for _, text := range value {
					items = append(items, object{"b64": []byte(text)})
				}
				encoded[key] = items
			default:
				encoded[key] = value
			}
		}
		list = append(list, encoded)
	}
	return must(json.Marshal(list))
}

func values[T inference.Element](t inference.Tensor) []T {
	return append([]T(nil), must(inference.Values[T](t))...)
}

func TestTensorFlowParsesWhatWasGiven(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20160216"))
	model := harness.Serve(t, "testdata/functions", cold)
	input := model.Info().Signatures["serving_default"].Inputs["examples"]
	rapid.Check(t, func(t *rapid.T) {
		var want parsed
		examples := make([]object, rapid.IntRange(1, 4).Draw(t, "count"))
		for i := range examples {
			examples[i] = drawExample(t, &want)
		}
		built, err := inference.NewExamples(input, examples...)
		require.NoError(t, err)
		require.Equal(t, built, must(inference.NewExamples(input, examples...)))
		for _, serialized := range []inference.Tensor{built, must(inference.Parse(asJSON(examples), input))} {
			got, err := model.Call(t.Context(), "", tensors{"examples": serialized})
			require.NoError(t, err)
			require.Equal(t, want.age, values[float32](got["age"]))
			require.Equal(t, want.city, values[string](got["city"]))
			require.Equal(t, want.words, values[string](got["words"]))
			require.Equal(t, want.grid, values[int64](got["grid"]))
			require.Equal(t, want.tags, values[int64](got["tags"]))
			var padded []float32
			for _, pairs := range want.pairs {
				padded = append(append(padded, pairs...), make([]float32, 2*int(got["pairs"].Shape()[1])-len(pairs))...)
			}
			require.Equal(t, padded, values[float32](got["pairs"]))
		}
	})
}

func TestSequencesAndTheEdgesOfJSON(t *testing.T) {
	model := harness.Serve(t, "testdata/functions", cold)
	input := model.Info().Signatures["sequence"].Inputs["examples"]
	serialized := must(must(inference.NewExamples(input, object{"age": math.Inf(-1), "clicks": [][2]uint8{{7, 8}}})).MarshalJSON())
	got, err := model.Call(t.Context(), "sequence", tensors{"examples": must(inference.Parse([]byte(`[
		{"age": NaN, "city": "NaN", "clicks": [[9007199254740993, true], [3.0, -1]], "prices": [1, 2.5], "queries": [["a", "b"], [], "c"]},
		{"age": "Infinity", "city": null, "clicks": [], "tags": 4},
		`+string(serialized[1:])), input))})
	require.NoError(t, err)
	require.JSONEq(t, `{
		"age": ["NaN", "Infinity", "-Infinity"], "city": ["NaN", "nowhere", "nowhere"], "tags": [4], "queries": ["a", "b", "c"],
		"prices": [[1, 2.5], [0, 0], [0, 0]], "clicks": [[[9007199254740993, 1], [3, -1]], [[0, 0], [0, 0]], [[7, 8], [0, 0]]]
	}`, string(must(json.Marshal(got))))
	require.EqualValues(t, 9007199254740993, values[int64](got["clicks"])[0])
}
