package forest_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// rowCounts are around the sizes of the kernel's vectors and blocks.
var rowCounts = rapid.SampledFrom([]int{0, 1, 3, 15, 16, 17, 33, 64, 65, 130, 300})

func TestAForestMatchesItsTrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t)
		rows := listOf(rowCounts.Draw(t, "rows"), f.row)
		if len(f.trees) > 100 {
			rows = rows[:min(len(rows), 17)]
		}
		var y []float64
		var leaves []int32
		for _, r := range rows {
			predictions, numbers := f.answer(r)
			y, leaves = append(y, predictions...), append(leaves, numbers...)
		}
		for _, way := range ways {
			got, err := run(t, way, 0, f.inputs(t, rows))
			require.NoError(t, err, way)
			require.Equal(t, []int64{int64(len(rows)), int64(len(f.trees))}, got[0].Shape, way)
			require.True(t, slices.Equal(leaves, memory.View[int32](got[0].Data)), way)

			got, err = run(t, way, len(f.Labels), f.inputs(t, rows))
			require.NoError(t, err, way)
			require.Equal(t, []int64{int64(len(rows)), int64(len(f.Labels))}, got[0].Shape, way)
			require.Equal(t, f.Labels, got[1].Strings, way)
			for i, want := range y {
				require.InDelta(t, want, got[0].Float(i), 1e-5*(1+math.Abs(want)), "%s: element %d", way, i)
			}
		}
	})
}

// large has more splits than the kernel expects to find in the cache, and leaves whose sum depends on their order.
func large() *randomForest {
	f := &randomForest{Rand: rand.New(rand.NewPCG(1, 2))}
	f.Outline = forest.Outline{Numerical: 9, Categorical: []int32{40}, Width: 1, Biases: []float32{0}, Labels: []string{""}}
	for tree := range 60 {
		depth := 3 + tree%2*9
		for leaf := range 1 << depth {
			for level := 0; level < depth && leaf>>level&1 == 0; level++ {
				oneOf(f.Rand, f.atLeast, f.among)()
			}
			f.Leaf(f.Float32())
		}
	}
	return f
}

func TestARowsResultMatchesInAnyBatchAndOnAnyThreads(t *testing.T) {
	f := large()
	rows := listOf(700, f.row)
	predict := func(rows []row) []byte {
		got, err := run(t, native, 1, f.inputs(t, rows))
		require.NoError(t, err)
		return got[0].Data
	}
	require.NoError(t, useThreads(1))
	whole := predict(rows)
	for _, threads := range []int{3, 16} {
		require.NoError(t, useThreads(threads))
		for _, count := range []int{1, 2, 20, 100, 700} {
			require.Equal(t, whole[4*(700-count):], predict(rows[700-count:]), "%d rows on %d threads", count, threads)
		}
	}
}

// small has one split of each kind, in a chain, and two rows that reach its end.
func small(t *testing.T) (inputs []tensor.Tensor, words []int32) {
	f := &randomForest{}
	f.Outline = forest.Outline{Numerical: 2, Categorical: []int32{3}, Sets: []int32{4}, Width: 1, Biases: []float32{0}, Labels: []string{"y"}}
	f.AtLeast(0, 9, false)
	f.Among(0, nil)
	f.AnyAmong(0, nil, forest.AllItems)
	f.Oblique([]forest.Term{{Feature: 1, Weight: 1}}, 9, forest.Fail)
	for range 5 {
		f.Leaf(1)
	}
	inputs = f.inputs(t, slices.Repeat([]row{{numbers: []float32{1, 2}, categories: []int32{1}, sets: [][]int32{{1, 2}}}}, 2))
	return inputs, memory.View[int32](inputs[6].Data)
}

func TestItRefusesRowsThatDoNotFit(t *testing.T) {
	const (
		ranks = "the features must be matrices, and the parts of the sets vectors"
		sets  = "the row splits of the sets do not fit their items and the 1 sets of the forest"
		rows  = "the numerical, boolean, categorical and set features differ in their numbers of rows: "
	)
	for _, test := range []struct {
		input   int
		value   tensor.Tensor
		message string
	}{
		{0, tensorOf(float32s, make([]float32, 4)), ranks},
		{3, tensorOf(int32s, []int32{1, 2, 1, 2}, 2, 2), ranks},
		{4, tensorOf(int64s, []int64{0, 2, 4}, 3, 1), ranks},
		{5, tensorOf(int64s, []int64{0, 1, 2}, 1, 3), ranks},
		{0, tensorOf(float32s, make([]float32, 6), 2, 3), "the forest takes [2 0 1] numerical, boolean and categorical features, but is given [3 0 1]"},
		{1, tensorOf(float32s, []float32{}, 0, 1<<40), "the forest takes [2 0 1] numerical, boolean and categorical features, but is given [2 1099511627776 1]"},
		{2, tensorOf(int32s, []int32{}, 0, 1), rows + "[2 0 0 2]"},
		{5, tensorOf(int64s, []int64{}), rows + "[2 0 2 -1]"},
		{5, tensorOf(int64s, []int64{0, 2, 2}), sets},
		{4, tensorOf(int64s, []int64{0, 2}), sets},
		{4, tensorOf(int64s, []int64{0, 3, 2}), sets},
		{4, tensorOf(int64s, []int64{-1, 2, 4}), sets},
		{4, tensorOf(int64s, []int64{0, 2, 1<<32 + 4}), sets},
		{3, tensorOf(int32s, []int32{1, 2, 1}), sets},
	} {
		inputs, _ := small(t)
		inputs[test.input] = test.value
		refuses(t, 1, inputs, test.message)
	}
	inputs, _ := small(t)
	refuses(t, 2, inputs, "the forest has 1 outputs, but its node expects 2")
}

func TestItRefusesACycleOrATensorCutShort(t *testing.T) {
	const damaged = "the tensor of the forest is damaged"
	inputs, words := small(t)
	const lastSplitsFailingSide = 16 + 3*4 + 2
	require.Equal(t, int32(^0), words[lastSplitsFailingSide])
	words[lastSplitsFailingSide] = 0
	refuses(t, 1, inputs, damaged)
	refuses(t, 0, inputs, damaged)

	for _, size := range []int{0, 15, len(words) - 1} {
		inputs, words = small(t)
		inputs[6] = tensorOf(int32s, words[:size])
		refuses(t, 1, inputs, damaged)
	}
}

// A model may hold any tensor. `make sanitize` runs this too.
func TestADamagedTensorGivesAResultOrAnError(t *testing.T) {
	refused := 0
	rapid.Check(t, func(t *rapid.T) {
		f := drawForest(t)
		rows := listOf(rowCounts.Draw(t, "rows"), f.row)
		for range 8 {
			inputs := f.inputs(t, rows)
			words := memory.View[int32](inputs[6].Data)
			for range 1 + f.IntN(len(words)/50+1) {
				words[f.IntN(oneOf(f.Rand, len(words), min(len(words), 400)))] = oneOf(f.Rand, 0, 1, -1, -2, f.Int32N(40), f.Int32(), -f.Int32(), math.MaxInt32, math.MinInt32)
			}
			if _, err := run(t, native, oneOf(f.Rand, 0, len(f.Labels)), inputs); err != nil {
				require.Equal(t, capi.InvalidArgument, capi.CodeOf(err), err)
				refused++
			}
		}
	})
	require.Positive(t, refused)
}
