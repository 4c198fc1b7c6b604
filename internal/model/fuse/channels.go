package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
)

// likelyShape returns t's proved shape if that is fully known, and otherwise its recorded shape.
func likelyShape(t Tensor) []int64 {
	if shape := t.ProvedShape(); shape != nil && !slices.Contains(shape, -1) {
		return shape
	}
	return t.RecordedShape()
}

// assumeTrailing prepares t, an addend or factor, for a fused op. t is broadcast over a tensor that has
// at least the given rank and whose last axes have the given sizes. It returns t reshaped to a scalar
// or to those sizes, and assumes t's shape. It reports false if t has neither form, or would add axes.
func assumeTrailing(m *Match, t Tensor, rank int, sizes ...int64) (Input, bool) {
	shape := likelyShape(t)
	if shape == nil || len(shape) > rank || slices.Contains(shape, -1) {
		return nil, false
	}
	isMore := func(size int64) bool { return size != 1 }
	extra := len(shape) - len(sizes)
	if extra < 0 || slices.ContainsFunc(shape[:extra], isMore) || !slices.Equal(shape[extra:], sizes) {
		if slices.ContainsFunc(shape, isMore) {
			return nil, false
		}
		sizes = nil
	}
	if len(shape) == len(sizes) {
		return t, m.AssumeShape(t, shape...)
	}
	return withShape(t, sizes...), m.AssumeShape(t, shape...)
}

// assumePerChannel is assumeTrailing for the last axis of x, where x is an input of an op that takes no scalar.
func assumePerChannel(m *Match, t, x Tensor) (Input, bool) {
	shape := likelyShape(t)
	if len(shape) == 0 {
		return assumeTrailing(m, t, 0)
	}
	if rank := len(x.RecordedShape()); len(shape) > 1 && x.ProvedLast(len(shape)) == nil && (rank < len(shape) || !m.AssumeRank(x, rank)) {
		return nil, false
	}
	channels := shape[len(shape)-1]
	if channels == 1 {
		return assumeTrailing(m, t, len(shape))
	}
	input, fits := assumeTrailing(m, t, len(shape), channels)
	return input, fits && m.AssumeSize(x, -1, channels)
}
