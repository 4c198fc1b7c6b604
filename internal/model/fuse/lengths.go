package fuse

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// takeLengthsFromOperands rewrites a read of one size of a rank-4 Einsum's result to read it from the operand
// that has that axis. Keras 3 sizes its causal mask from the scores, which a fused attention never outputs.
func (r *Run) takeLengthsFromOperands() error {
	scores := Scaled(Op("Einsum", Any, Any).As("product")).Shared()
	length := Op("StridedSlice", Op("Shape", scores).As("shape").Shared(), Var("axis"), Any, Any).If(Tensor.TakesOneElement)
	compiled := r.Graph.Compiled()
	return r.edit(func(open *Body, body *graph.Body) {
		if compiled[body] {
			return
		}
		for _, root := range open.Nodes() {
			length.Find(root, func(m *Match) bool {
				with := lengthOfOperand(m)
				return with != nil && m.Replace(with) == nil
			})
		}
	})
}

// lengthOfOperand returns the replacement for one such read. It returns nil if both
// operands have the axis, since either may be broadcast.
func lengthOfOperand(m *Match) *New {
	product := m.Get("product").Source()
	x, y, result := equation(product)
	axes, known := m.Get("axis").Ints()
	if len(result) != 4 || strings.Contains(x+y+result, ".") || !known || len(axes) != 1 || axes[0] < -4 || axes[0] >= 4 {
		return nil
	}
	label := result[(axes[0]+4)%4]
	inX, inY := strings.IndexByte(x, label), strings.IndexByte(y, label)
	if (inX < 0) == (inY < 0) {
		return nil
	}
	// Count the axis from the end, so that its size is proved equal to the product's even if the operand's rank is not proved.
	operand, axis := product.Input(0), int64(inX-len(x))
	if inX < 0 {
		operand, axis = product.Input(1), int64(inY-len(y))
	}
	shape := &New{Op: "Shape", Inputs: []Input{operand}, Attrs: publicAttrs(m.Get("shape").Source())}
	return &New{
		Op: "StridedSlice", Inputs: []Input{shape, vector(axis), vector(axis + 1), vector(1)},
		Attrs: opdef.Attrs{"T": m.Root.Attr("T"), "Index": tfpb.TypeAttr(tfpb.DataType_DT_INT64), "shrink_axis_mask": tfpb.IntAttr(1)},
	}
}
