package fuse

import (
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// Cross replaces the end of a ranking model's cross layer, first·dense(x) + x. As two stock ops, that
// makes two passes over the batch, and wakes TensorFlow's thread pool between two layers that use ours.
func Cross(r *Run) error {
	layer := Var("layer").If(func(t Tensor) bool { return t.Op() == fused.PackedDense })
	return r.fuse(fusion{rules: []rule{{Add(Op("Mul", layer, Var("first")), Var("x")), func(m *Match) (*New, error) {
		return newScaleShift(m.Get("layer"), m.Get("first"), m.Get("x")), nil
	}}}})
}
