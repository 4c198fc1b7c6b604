package fuse

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// ConstantDense fuses the products that the Dense pass leaves alone, if their weights are constant: those of rank 2,
// narrow ones, and those with transposed weights. Only packing the weights makes these faster.
func ConstantDense(r *Run) error {
	x, weights := Var("x"), Constant("weights")
	return r.fuse(fusion{rules: []rule{{Op("MatMul|BatchMatMulV2|Einsum", x, weights), buildConstantDense}}})
}

func buildConstantDense(m *Match) (*New, error) {
	const handful = 9
	root, x, weights := m.Root, m.Get("x"), m.Get("weights")
	// Drop leading axes of size 1 from the weights. They are only broadcast, and add no axis if x has at least as many.
	for root.Op() == "BatchMatMulV2" && isBatchOfOne(weights) && x.ProvedLast(len(weights.ProvedShape())) != nil {
		weights = weights.Input(0)
	}
	shape := weights.ProvedShape()
	if len(shape) != 2 || tensor.Elements(shape) <= handful || root.Attr("transpose_a").GetB() || root.Attr("adj_x").GetB() {
		return nil, errUnlike
	}
	rows, transposed := x.Ensured(-1, -1), root.Attr("transpose_b").GetB() || root.Attr("adj_y").GetB()
	switch root.Op() {
	case "BatchMatMulV2":
		if rows = x; x.ProvedLast(2) == nil {
			rows = withAxes(x, 2)
		}
	case "Einsum":
		labels, matrix, result := equation(root)
		if len(matrix) != 2 || labels == "" || strings.Contains(labels+matrix, ".") {
			return nil, errUnlike
		}
		kept, summed := labels[:len(labels)-1], labels[len(labels)-1:]
		transposed = matrix[1:] == summed
		if own := strings.Replace(matrix, summed, "", 1); len(own) != 1 || result != kept+own {
			return nil, errUnlike
		}
		rows = x.Ensured(anySizes(len(labels))...)
	}
	switch {
	case transposed && canPack(weights, weights):
		return newDense(rows, inOrder(weights, 1, 0)), nil
	case !transposed && canPack(weights, transposedFrom(weights)):
		return newDense(rows, weights), nil
	}
	return nil, errUnlike
}

// isBatchOfOne reports whether t is its node's first input with a leading axis of size 1 added.
func isBatchOfOne(t Tensor) bool {
	inner := t.Input(0).ProvedShape()
	return slices.Contains([]string{"Pack", "ExpandDims", "Reshape"}, t.Op()) && len(inner) >= 2 && t.HasShape(append([]int64{1}, inner...)...)
}

// AfterDense merges into each dense layer with constant weights the batch norm, activation or split that follows it.
func AfterDense(r *Run) error {
	layer := node(fused.Dense, Any, Constant("weights"), Constant("bias")).If(isLinear)
	rules := []rule{
		{affineOf(layer), foldIntoDense},
		{activated(layer), func(m *Match) (*New, error) {
			with := grown(m, nil)
			with.Attrs["activation"] = tfpb.StringAttr(activationOf(m.Root))
			return with, nil
		}},
	}
	// Each round may merge only one step, and there can be four: a bias, a batch norm's scale and shift, and an activation.
	const rounds = 4
	if err := r.fuse(fusion{rules: slices.Repeat(rules, rounds)}); err != nil {
		return err
	}
	if err := r.edit(func(body *Body, _ *graph.Body) {
		for _, t := range body.Nodes() {
			splitLayer(t)
		}
	}); err != nil {
		return err
	}
	return r.fuse(fusion{rules: []rule{{Op("Reshape", node(fused.Dense, Any, Constant("weights"), Constant("bias")), Any), splitUnits}}})
}

func foldIntoDense(m *Match) (*New, error) {
	weights, bias := m.Get("weights"), m.Get("bias")
	shape, step := weights.ProvedShape(), readAffine(m)
	// A BiasAdd fails on a vector, and a batch norm on any rank but 4. Merge one only if the proved rank rules that out.
	rank := len(m.Get("node").ProvedShape())
	if len(shape) != 2 || !bias.HasShape() && !bias.HasShape(shape[1]) || step.exact && (rank < 2 || step.scale != nil && rank != 4) {
		return nil, errShape
	}
	step, ok := step.perChannel(shape[1], max(rank, 1))
	if !ok || step.scale != nil && !canPack(weights, Tensor{}) {
		return nil, errShape
	}
	with := grown(m, nil)
	with.Inputs[2] = step.of(bias)
	if step.scale != nil {
		with.Inputs[1] = newNode("Mul", nil, weights, step.scale)
	}
	return with, nil
}

// splitLayer replaces a dense layer whose result is only split, as GPT-2's is into query, key and
// value, with one layer for each part. PackDense later joins those into one node with several outputs.
func splitLayer(split Tensor) {
	layer := split.Input(1)
	if split.Op() != "Split" || layer.Op() != fused.Dense || layer.Node().UseCount() != 1 || len(layer.Node().Controls()) > 0 ||
		len(split.Node().Controls()) > 0 || !canPackLayer(layer) || !layer.Input(2).IsConstant() {
		return
	}
	axis, known := split.Input(0).Ints()
	shape, parts := layer.Input(1).ProvedShape(), split.Attr("num_split").GetI()
	if !known || !split.Input(0).HasShape() || axis[0] != -1 && axis[0] != int64(len(layer.ProvedShape())-1) ||
		len(shape) != 2 || parts < 1 || shape[1]%parts != 0 {
		return
	}
	var outputs []*graph.Value
	for i := range int(parts) {
		outputs = append(outputs, split.Node().Output(i))
		if meeting := meetingOf(outputs[i]); meeting == nil || meeting != meetingOf(outputs[0]) {
			return
		}
	}
	if slices.ContainsFunc(split.Node().Uses(), func(use graph.Use) bool { return use.Kind != graph.Read }) {
		return
	}
	width := shape[1] / parts
	slice := func(t Tensor, begin, size *New) *New {
		return newNode("Slice", opdef.Attrs{"Index": tfpb.TypeAttr(tfpb.DataType_DT_INT64)}, t, begin, size)
	}
	for i, output := range outputs {
		part, begin := copyNode(layer), int64(i)*width
		part.Inputs[1] = slice(layer.Input(1), vector(0, begin), vector(-1, width))
		if bias := layer.Input(2); !bias.HasShape() {
			part.Inputs[2] = slice(bias, vector(begin), vector(width))
		}
		output.ReplaceUses(part.Add(layer.Node()).Output(0))
	}
	split.Node().Remove()
	layer.Node().Remove()
}
