package fused_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// packedDense returns one PackedDense call that does a Dense with each of the weights, and the reference for each output.
// The bias is a scalar, or a vector for all the parts.
func packedDense(activation string, x, bias tensor.Tensor, weights ...tensor.Tensor) (c call, want []reference) {
	depth, units := weights[0].Shape[0], weights[0].Shape[1:]
	columns := int64(count(units))
	panels := (columns + 15) / 16
	var values []float64
	for part, matrix := range weights {
		packed := make([]float64, panels*depth*16)
		for i := range int64(matrix.Len()) {
			packed[(i%columns/16*depth+i/columns)*16+i%columns%16] = matrix.Float(int(i))
		}
		values = append(values, packed...)
		own := bias
		if len(bias.Shape) > 0 {
			own = floats(units, exactly(bias).values[int64(part)*columns:]...)
		}
		want = append(want, denseReference(512, activation, x, matrix, own))
	}
	c = withActivation(fused.PackedDense, activation, x, floats([]int64{int64(len(weights)) * panels, depth, 16}, values...), bias)
	c.attrs["units"], c.attrs["parts"] = ints(units...), tfpb.IntAttr(int64(len(weights)))
	return c, want
}

func TestPackedDenseMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		depth, units := pick(s, s.size(3, 40, 1200), s.size(40), 512, 513), append(s.sizes(1, 3), s.size(3, 50, 110))
		weights := make([]tensor.Tensor, pick(s, 1, 1, 2, 3))
		for i := range weights {
			weights[i] = s.normal(0, 0.2, append([]int64{depth}, units...)...)
		}
		x, bias := s.normal(0, 1, append(s.sizes(2, 6), depth)...), s.scalarOr(int64(len(weights)*count(units)))
		c, want := packedDense(pick(s, activations...), x, bias, weights...)
		c.givesEach(t, want...)
	})
}

func TestPackedDenseOfEveryHeightAndWidthOfTile(t *testing.T) {
	s := seeded(1)
	for _, columns := range []int64{1, 7, 16, 25, 32, 43, 48, 61, 64, 80, 112, 550} {
		for rows := range int64(18) {
			c, want := packedDense("relu6", s.normal(0, 9, rows, 7), s.normal(0, 1, columns), s.normal(0, 1, 7, columns))
			want[0].holds(t, c.result(t, native), 1, c.op)
		}
	}
}

func TestPackedDenseAtScale(t *testing.T) {
	s := seeded(2)
	c, want := packedDense("gelu", s.normal(0, 1, 3, 91, 600), s.normal(0, 1, 200),
		s.normal(0, 0.05, 600, 4, 25), s.normal(0, 0.05, 600, 4, 25))
	c.givesAtScale(t, want[0])
	c.givesEach(t, want...)
}

func TestPackedDenseGivesARowTheSameBitsInAnyBatch(t *testing.T) {
	const rows, depth, columns = 21, 700, 90
	s := seeded(3)
	c, _ := packedDense("mish", s.normal(0, 1, rows, depth), s.normal(0, 1, columns), s.normal(0, 1, depth, columns))
	x, all := exactly(c.inputs[0]).values, exactly(c.result(t, native)).values
	for row := range rows {
		c.inputs[0] = floats([]int64{depth}, x[row*depth:]...)
		require.Equal(t, all[row*columns:][:columns], exactly(c.result(t, native)).values)
	}
}

func TestPackedDenseKeepsNaNAndInfinityInTheirRowsAndColumns(t *testing.T) {
	x := floats([]int64{3, 2}, 1, 2, math.NaN(), 1, math.Inf(1), 1)
	c, want := packedDense("none", x, zeros(), floats([]int64{2, 3}, 1, 0, -1, 2, 2, math.Inf(-1)))
	c.gives(t, want[0])
	c, want = packedDense("relu", x, zeros(), floats([]int64{2, 3}, 1, 0, -1, 2, 2, math.Inf(-1)))
	want[0].holds(t, c.result(t, native), 1, c.op)
}

func TestPackedDenseTakesHugeEmptyTensors(t *testing.T) {
	c, _ := packedDense("gelu", zeros(0, 9, huge, 2), zeros(), zeros(2, 3))
	c.gives(t, exactly(zeros(0, 9, huge, 3)))
	c, _ = packedDense("gelu", zeros(huge, 0), zeros(), zeros(0, 0))
	c.gives(t, exactly(zeros(huge, 0)))
}

func TestPackedDenseRefusesBadShapes(t *testing.T) {
	with := func(input int, shape ...int64) call {
		c, _ := packedDense("none", zeros(2, 3), zeros(), zeros(3, 4, 5), zeros(3, 4, 5))
		c.inputs[input] = zeros(shape...)
		return c
	}
	const unfit = "x and weights must have shapes [..., K] and [4, K, 16], but have %v and %v"
	for _, x := range [][]int64{{}, {2, 4}, {3, 0}} {
		with(0, x...).refuses(t, unfit, x, []int64{4, 3, 16})
	}
	for _, weights := range [][]int64{{}, {3, 40}, {3, 3, 16}, {4, 3, 8}, {4, 3, 16, 1}} {
		with(1, weights...).refuses(t, unfit, []int64{2, 3}, weights)
	}
	for _, bias := range [][]int64{{20}, {1}, {4, 5}, {2, 20}} {
		with(2, bias...).refuses(t, "bias must be a scalar or have shape [40], but has %v", bias)
	}
	with(0, append(slices.Repeat([]int64{1}, 253), 3)...).refuses(t, "the result would have more than 254 dimensions")

	c := with(0, 2, 3)
	for _, units := range [][]int64{{-4, -5}, {huge}, {huge, huge, 0}} {
		c.attrs["units"] = ints(units...)
		for _, way := range ways {
			_, err := c.run(t, way)
			require.ErrorContains(t, err, "units must be a shape of at most 2147483647 elements", way)
		}
	}
}
