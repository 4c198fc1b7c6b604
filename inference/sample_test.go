package inference

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func portFor(name string, input savedmodel.Tensor) port {
	dtype, _ := tensor.TypeNamed(input.Type)
	return port{name, valueOf(input, dtype)}
}

func sampleOf(seed uint64, name string, input savedmodel.Tensor) (Tensor, bool) {
	return (&sampler{seed, rand.New(rand.NewPCG(seed, 0)), maxSampleValues}).input(portFor(name, input), input)
}

func TestSamplesFitAndDifferBySeed(t *testing.T) {
	features := []savedmodel.Feature{
		{Name: "a", Type: "float32", Shape: []int64{-1, 2}}, {Name: "b", Type: "int64", Shape: []int64{3}, Sequence: true}, {Name: "c", Type: "string"},
	}
	for want, input := range map[string]savedmodel.Tensor{
		"int32[1, 8]":           {Type: "int32", Shape: []int64{-1, -1}},
		"bool[1]":               {Type: "bool", Shape: []int64{-1}},
		"float16[1, 64, 64, 3]": {Type: "float16", Shape: []int64{-1, -1, -1, -1}},
		"string[1]":             {Type: "string", Shape: []int64{-1}},
		"string[2, 1]":          {Type: "string", Shape: []int64{2, -1}, Features: features},
		"ragged int64[1, ?, ?]": {Type: "int64", Shape: []int64{-1, 2, -1}, RaggedRank: 2},
		"sparse float32[1, 9]":  {Type: "float32", Shape: []int64{-1, 9}, Sparse: true},
	} {
		first, ok := sampleOf(0, "x", input)
		require.True(t, ok, want)
		require.Equal(t, want, first.String())
		require.NoError(t, fit(first.value, portFor("x", input).Value))
		again, _ := sampleOf(0, "x", input)
		other, _ := sampleOf(1, "x", input)
		require.Equal(t, first, again)
		require.NotEqual(t, first, other, want)
		require.Equal(t, want, other.String())
	}
	for name, want := range map[string]string{"ids": "[[0,1,0]]", "attention_mask": "[[1,1,1]]", "token_type_ids": "[[0,0,0]]"} {
		sample, _ := sampleOf(5, name, savedmodel.Tensor{Type: "int64", Shape: []int64{-1, 3}})
		text, err := sample.MarshalJSON()
		require.NoError(t, err)
		require.JSONEq(t, want, string(text))
	}
}

func TestNothingIsMadeUpThatCouldDoHarm(t *testing.T) {
	for _, input := range []savedmodel.Tensor{
		{Type: "float32"},
		{Type: "float32", Shape: []int64{1 << 40, 1 << 40}},
		{Type: "float32", Shape: []int64{-1, 1 << 30}},
		{Type: "int64", Shape: []int64{-1}, RaggedRank: 1},
		{Type: "string", Features: []savedmodel.Feature{{Name: "row_splits", Type: "int64", Shape: []int64{-1}, Ragged: true}}},
		{Type: "string", Shape: []int64{1 << 40}, Features: []savedmodel.Feature{{Name: "a"}}},
		{Type: "string", Features: []savedmodel.Feature{{Name: "a", Type: "int64", Shape: []int64{1 << 40, 1 << 40}}}},
	} {
		_, ok := sampleOf(0, "x", input)
		require.False(t, ok, input)
	}
	vector := savedmodel.Tensor{Type: "int64", Shape: []int64{-1}}
	for name, want := range map[string]bool{"words_1": true, "row_splits": true, "input_1": false, "words": false} {
		require.Equal(t, want, isLayout(portFor(name, vector), map[string]savedmodel.Tensor{"words": vector}), name)
	}
}
