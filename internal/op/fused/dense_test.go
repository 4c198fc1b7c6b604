package fused_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func dense(activation string, x, weights, bias tensor.Tensor) (call, reference) {
	return withActivation(fused.Dense, activation, x, weights, bias), denseReference(192, activation, x, weights, bias)
}

// denseReference has the error bounds of a kernel that adds up its products in runs of a given length.
func denseReference(run int, activation string, x, weights, bias tensor.Tensor) reference {
	batch, units := x.Shape[:len(x.Shape)-1], weights.Shape[1:]
	depth, columns := int(weights.Shape[0]), count(units)
	xs, ws := exactly(x).values, exactly(weights).values
	roundings := float64(min(depth, run) + depth/run + 2)
	want := reference{shape: slices.Concat(batch, units)}
	for i := range count(want.shape) {
		sum := channel(bias, i)
		magnitude := math.Abs(sum)
		for k := range depth {
			term := xs[i/columns*depth+k] * ws[k*columns+i%columns]
			sum, magnitude = sum+term, magnitude+math.Abs(term)
		}
		want.add(activated(activation, sum, roundings*unit*magnitude))
	}
	return want
}

func TestDenseMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		depth := pick(s, s.size(3, 40, 600), s.size(40), 192, 193, 384)
		units := append(s.sizes(1, 3), s.size(3, 50, 110))
		x, weights := s.normal(0, 1, append(s.sizes(2, 6), depth)...), s.normal(0, 0.2, append([]int64{depth}, units...)...)
		c, want := dense(pick(s, activations...), x, weights, s.scalarOr(units...))
		c.gives(t, want)
	})
}

func TestDenseOfEveryHeightAndWidthOfTile(t *testing.T) {
	s := seeded(1)
	for rows := range int64(18) {
		for columns := range int64(50) {
			c, want := dense("none", s.normal(0, 1, rows, 3), s.normal(0, 1, 3, columns), s.normal(0, 1, columns))
			want.holds(t, c.result(t, native), 1, c.op)
		}
	}
}

func TestDenseAtScale(t *testing.T) {
	s := seeded(2)
	c, want := dense("gelu", s.normal(0, 1, 3, 91, 400), s.normal(0, 0.05, 400, 4, 25), s.normal(0, 1, 4, 25))
	c.givesAtScale(t, want)
}

func TestDenseGivesARowTheSameBitsInAnyBatch(t *testing.T) {
	const rows, depth, columns = 21, 500, 60
	s := seeded(3)
	x, weights, bias := s.normal(0, 1, rows, depth), s.normal(0, 1, depth, columns), s.normal(0, 1, columns)
	all := withActivation(fused.Dense, "mish", x, weights, bias).result(t, native)
	for row := range rows {
		alone := withActivation(fused.Dense, "mish", floats([]int64{depth}, exactly(x).values[row*depth:]...), weights, bias)
		require.Equal(t, exactly(all).values[row*columns:][:columns], exactly(alone.result(t, native)).values)
	}
}

func TestDenseKeepsNaNAndInfinityInTheirRowsAndColumns(t *testing.T) {
	x := floats([]int64{3, 2}, 1, 2, math.NaN(), 1, math.Inf(1), 1)
	c, want := dense("none", x, floats([]int64{2, 3}, 1, 0, -1, 2, 2, math.Inf(-1)), zeros())
	c.gives(t, want)
}

func TestDenseTakesHugeEmptyTensors(t *testing.T) {
	for _, shapes := range [][3][]int64{
		{{huge, 0}, {0, 0}, {huge, 0}}, {{0, huge}, {huge, 0}, {0, 0}}, {{0, 0}, {0, 9, huge}, {0, 9, huge}},
		{{0, 9, huge, 2}, {2, 3}, {0, 9, huge, 3}},
	} {
		withActivation(fused.Dense, "gelu", zeros(shapes[0]...), zeros(shapes[1]...), zeros()).gives(t, exactly(zeros(shapes[2]...)))
	}
}

func TestDenseRefusesBadShapes(t *testing.T) {
	of := func(inputs ...tensor.Tensor) call { return withActivation(fused.Dense, "none", inputs...) }
	for _, shapes := range [][2][]int64{{{}, {1, 4}}, {{2, 3}, {3}}, {{2, 3}, {}}, {{}, {}}, {{2, 3}, {4, 3}}, {{0, 3}, {1, 3}}} {
		of(zeros(shapes[0]...), zeros(shapes[1]...), zeros()).refuses(t,
			"x and weights must have shapes [..., K] and [K, N, ...], but have %v and %v", shapes[0], shapes[1])
	}
	for _, bias := range [][]int64{{5}, {20}, {1}, {1, 4, 5}} {
		of(zeros(2, 3), zeros(3, 4, 5), zeros(bias...)).refuses(t, "bias must be a scalar or have shape [4 5], but has %v", bias)
	}
	of(zeros(huge, 0), zeros(0, 1024), zeros()).refuses(t, "a tensor of shape [%d 1024] is too large", huge)
	of(zeros(huge, 0), zeros(0, huge, 0), zeros()).refuses(t, "a tensor of shape [%d %d 0] is too large", huge, huge)
	deep := zeros(slices.Repeat([]int64{1}, 200)...)
	of(deep, deep, zeros()).refuses(t, "the result would have more than 254 dimensions")
}
