package match

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func (t Tensor) folded() *fold.Constant { return new(fold.Folder).Of(t.value) }

// IsConstant reports whether it is a float32 tensor whose value is known ahead of time. Arithmetic
// that a replacement does on such tensors is done once, when the model is optimised.
func (t Tensor) IsConstant() bool {
	c := t.folded()
	return c != nil && c.Type == tfpb.DataType_DT_FLOAT
}

// Constant fits a tensor for which IsConstant is true, and names it.
func Constant(name string) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool { return t.IsConstant() && Var(name)(m, t, next) }
}

// ProvedShape returns the shape that it has whatever the caller feeds, as graph.Value.ProvedShape does.
func (t Tensor) ProvedShape() []int64 {
	if c := t.folded(); c != nil {
		return slices.Clone(c.Shape)
	}
	if !t.Exists() {
		return nil
	}
	return t.value.ProvedShape()
}
