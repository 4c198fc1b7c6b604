package fused_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func concatCall(axis int, pieces ...tensor.Tensor) call {
	return call{fused.Concat, catalog.Attrs{"N": tfpb.IntAttr(int64(len(pieces))), "axis": tfpb.IntAttr(int64(axis))}, pieces}
}

func concatenated(axis int, pieces ...tensor.Tensor) reference {
	want := reference{shape: slices.Clone(pieces[0].Shape)}
	for _, piece := range pieces[1:] {
		want.shape[axis] += piece.Shape[axis]
	}
	for row := range count(want.shape[:axis]) {
		for _, piece := range pieces {
			for i, width := 0, count(piece.Shape[axis:]); i < width; i++ {
				want.add(piece.Float(row*width+i), 0)
			}
		}
	}
	return want
}

func TestConcatMatchesItsFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawn(t)
		shape := append(s.sizes(3, 5), s.size(40))
		axis, pieces := s.IntN(len(shape)), make([]tensor.Tensor, 2+s.IntN(3))
		for i := range pieces {
			shape[axis] = s.size(3, 40)
			pieces[i] = s.normal(0, 1, slices.Clone(shape)...)
		}
		concatCall(pick(s, axis, axis-len(shape)), pieces...).gives(t, concatenated(axis, pieces...))
	})
}

func TestConcatAtScale(t *testing.T) {
	s := seeded(1)
	a, b := s.normal(0, 1, 2, 50, 50, 70), s.normal(0, 1, 2, 50, 50, 32)
	concatCall(3, a, b).givesAtScale(t, concatenated(3, a, b))
}

func TestConcatRefusesBadShapes(t *testing.T) {
	concatCall(-1, zeros(), zeros()).refuses(t, "a tensor of shape [] has no axis -1")
	concatCall(2, zeros(2, 3), zeros(2, 3)).refuses(t, "a tensor of shape [2 3] has no axis 2")
	for _, other := range [][]int64{{}, {2}, {3, 3}, {0, 3}, {2, 3, 1}} {
		concatCall(1, zeros(2, 3), zeros(2, 1), zeros(other...)).refuses(t, "shapes [2 3] and %v cannot be joined along axis 1", other)
	}
}
