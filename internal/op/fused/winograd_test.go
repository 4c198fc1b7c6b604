package fused_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

// winogradBounds returns what Winograd's method may add to each channel's error, or zeros if the kernel does not use it.
// This is far below the worst case, which random values do not come near.
func (c convolution) winogradBounds(result []int64) []float64 {
	depth, channels := c.filters.Shape[2], c.filters.Shape[3]
	bounds, ones := make([]float64, channels), [2]int64{1, 1}
	if c.taps != [2]int64{3, 3} || c.strides != ones || c.dilations != ones || depth != c.x.Shape[3] ||
		min(depth, channels) < 16 || min(result[1], result[2]) < 7 {
		return bounds
	}
	var largest float64
	for _, x := range exactly(c.x).values {
		if math.Abs(x) <= math.MaxFloat32 {
			largest = max(largest, math.Abs(x))
		}
	}
	for i, w := range exactly(c.filters).values {
		bounds[i%len(bounds)] += 4 * unit * largest * math.Abs(w)
	}
	return bounds
}

// tiled draws a convolution for Winograd's method, with whole and partial tiles and vectors.
func (s source) tiled(batch, depth, channels int64) convolution {
	w := square(3, 1)
	w.same = s.IntN(2) == 0
	for i := range w.paddings {
		w.paddings[i] = pick[int64](s, 0, 0, 1, 1, 1, 4)
	}
	return s.convolution(w, []int64{batch, 9 + s.Int64N(4), 9 + s.Int64N(4), depth}, 1, channels)
}

func TestWinogradMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		c := s.tiled(pick[int64](s, 1, 1, 2), 16+s.Int64N(pick[int64](s, 20, 20, 70)), 16+s.Int64N(22))
		c.activation, c.residualFirst = pick(s, activations...), s.IntN(2) == 0
		if s.IntN(2) == 0 {
			c.residual = s.normal(0, 1, c.result(c.x.Shape, c.filters.Shape[3])...)
		}
		c.call().gives(t, c.reference())
	})
}

func TestWinogradAtScale(t *testing.T) {
	c := seeded(1).convolution(square(3, 1), []int64{3, 13, 14, 70}, 1, 40)
	c.activation = "relu6"
	c.call().givesAtScale(t, c.reference())
}

func TestWinogradKeepsNaNAndInfinityUnderTheirWindows(t *testing.T) {
	s := seeded(2)
	for _, odd := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, pixel := range []int{0, 37, 80} {
			c := s.convolution(square(3, 1), []int64{1, 9, 9, 16}, 1, 20)
			values := exactly(c.x).values
			values[pixel*16+5] = odd
			c.x, c.residual = floats(c.x.Shape, values...), s.normal(0, 1, 1, 9, 9, 20)
			c.reference().holds(t, c.call().result(t, native), 1, "Conv")
		}
	}
}
