package rows

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func drawTensor(t *rapid.T, dtype tfpb.DataType, shape ...int64) tensor.Tensor {
	count, _ := tensor.Count(shape)
	numbers := rapid.SliceOfN(rapid.Int64Range(1, 99), count, count).Draw(t, "elements")
	if dtype != tfpb.DataType_DT_STRING {
		return tensor.FromInts(dtype, numbers, shape...)
	}
	texts := tensor.Tensor{Type: dtype, Shape: shape}
	for _, n := range numbers {
		texts.Strings = append(texts.Strings, fmt.Sprint(n))
	}
	return texts
}

func TestTakeUndoesJoin(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20160216"))
	size := rapid.Int64Range(0, 3)
	rapid.Check(t, func(t *rapid.T) {
		dtype := rapid.SampledFrom([]tfpb.DataType{tfpb.DataType_DT_INT16, tfpb.DataType_DT_STRING}).Draw(t, "type")
		layout := rapid.SampledFrom([]string{"dense", "padded", "ragged", "twice ragged", "sparse"}).Draw(t, "layout")
		inner := rapid.SliceOfN(size, 0, 2).Draw(t, "inner")
		values := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) (v tensor.Value) {
			count, inner := size.Draw(t, "rows"), inner
			switch layout {
			case "padded":
				inner = rapid.SliceOfN(size, len(inner), len(inner)).Draw(t, "own")
			case "sparse":
				v.Sparse = &tensor.Sparse{Shape: []int64{count + 1, 5}}
				for range count {
					v.Sparse.Indices = append(v.Sparse.Indices, rapid.Int64Range(0, count).Draw(t, "row"), size.Draw(t, "column"))
				}
				inner = nil
			}
			for range map[string]int{"ragged": 1, "twice ragged": 2}[layout] {
				splits := []int64{0}
				for range count {
					splits = append(splits, splits[len(splits)-1]+size.Draw(t, "length"))
				}
				v.RowSplits, count = append(v.RowSplits, splits), splits[count]
			}
			v.Elements = drawTensor(t, dtype, slices.Concat([]int64{count}, inner)...)
			return v
		}), 1, 4).Draw(t, "values")

		joined, err := Join(values)
		require.NoError(t, err)
		require.NoError(t, joined.Check())
		var begin int64
		for _, v := range values {
			end := begin + int64(Count(v))
			taken, err := Take(joined, begin, end, v.Elements.Shape[1:])
			require.NoError(t, err)
			require.NoError(t, taken.Check())
			require.True(t, Alike(v, taken), "%+v", taken)
			begin = end
		}
		require.EqualValues(t, begin, Count(joined))
	})
}

func TestJoinPadsWithZeros(t *testing.T) {
	ints := func(values []int64, shape ...int64) tensor.Value {
		return tensor.Value{Elements: tensor.FromInts(tfpb.DataType_DT_INT32, values, shape...)}
	}
	joined, err := Join([]tensor.Value{ints([]int64{1, 2}, 2, 1), ints([]int64{3, 4, 5}, 1, 3)})
	require.NoError(t, err)
	require.Equal(t, ints([]int64{1, 0, 0, 2, 0, 0, 3, 4, 5}, 3, 3), joined)
}

func TestAlike(t *testing.T) {
	floats := func(values ...float64) tensor.Value {
		x := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{int64(len(values))}}
		for _, value := range values {
			x.AppendFloat(value)
		}
		return tensor.Value{Elements: x}
	}
	nan, inf := math.NaN(), math.Inf(1)
	require.True(t, Alike(floats(1, 0, nan, inf), floats(1.00001, 0.00001, nan, inf)))
	for _, other := range []tensor.Value{floats(1.1, -1e9), floats(nan, -1e9), floats(inf, -1e9), floats(1)} {
		require.False(t, Alike(floats(1, -1e9), other), other)
	}
	ragged := func(splits ...int64) tensor.Value {
		return tensor.Value{Elements: floats(1, 2).Elements, RowSplits: [][]int64{splits}}
	}
	require.False(t, Alike(ragged(0, 1, 2), ragged(0, 2, 2)))
}
