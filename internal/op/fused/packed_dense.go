package fused

import (
	"math"

	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// PanelWidth is the number of columns that packed weights keep together.
const PanelWidth = 16

func init() {
	builder.Define(builder.Def{
		Family: Family, Native: true,
		Name: PackedDense,
		Doc: "computes activation(x·weights + bias) for one or more parts, each of shape [..., units...]. " +
			"For N units, weights has shape [parts·ceil(N/16), K, 16].",
		Inputs:  []string{"x: T", "weights: T", "bias: T"},
		Outputs: []string{"y: parts * T"},
		Attrs: []string{
			"T: {float}", "units: list(int) >= 1", "parts: int >= 1 = 1", activationAttr + " = 'none'",
		},
		Compose: packedDense,
	})
}

func packedDense(g *Graph, in []Value) (results []Value) {
	x, weights, bias := in[0], in[1], in[2]
	units, parts := g.Ints("units"), g.Int("parts")
	count, err := tensor.Count(units)
	if err != nil || count > math.MaxInt32 {
		g.Refuse("units must be a shape of at most %d elements, but is %v", math.MaxInt32, units)
	}
	columns := int64(count)
	panels := (columns + PanelWidth - 1) / PanelWidth
	depth, all := elements(last(x.Shape64())), g.Const(builder.Int64, parts*panels)
	g.Require(x.Op("Rank").Op("Greater", 0).And(g.SameShape(weights.Shape64(), g.Vector(all, depth, PanelWidth))),
		"x and weights must have shapes [..., K] and [%d, K, 16], but have %v and %v", all, x.Shape64(), weights.Shape64())
	requireScalarOr("bias", bias, g.Const(builder.Int64, []int64{parts * columns}))

	// Unpacking depends on the weights alone, so that converting a model does it once.
	depth = weights.Dims64(3)[1]
	matrix := weights.Op("Transpose", []int{1, 0, 2}).Reshape(depth, all.Mul(PanelWidth))
	biases := bias.Op("BroadcastTo", g.Const(builder.Int64, []int64{parts * columns}))
	shape := g.Const(builder.Int64, units)
	for part := range parts {
		own := matrix.Op("Slice", g.Const(builder.Int64, []int64{0, part * panels * PanelWidth}), g.Vector(depth, columns))
		ownBias := biases.Op("Slice", g.Const(builder.Int64, []int64{part * columns}), g.Const(builder.Int64, []int64{columns}))
		results = append(results, dense(g, []Value{x, own.Op("Reshape", join(g.Vector(depth), shape)), ownBias.Op("Reshape", shape)}))
	}
	return results
}
