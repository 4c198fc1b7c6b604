package graph

import "github.com/opbridge-go/opbridge/internal/tf/tfpb"

// RecordedShape returns the shape that the model says it has, with -1 for an unknown size, or nil if the rank is unknown.
// That comes from tracing, set_shape or a placeholder, and TensorFlow enforces none of them: see ProvedShape.
func (v *Value) RecordedShape() []int64 {
	at := func(shapes *tfpb.AttrValue, i int) *tfpb.TensorShapeProto {
		if all := shapes.GetList().GetShape(); i >= 0 && i < len(all) {
			return all[i]
		}
		return nil
	}
	n := v.node
	if i := v.ArgIndex(); i >= 0 {
		function := n.body.Function
		if shape := at(function.GetArgAttr()[uint32(i)].GetAttr()["_output_shapes"], 0); shape != nil {
			return sizesOf(shape)
		}
		return sizesOf(at(function.GetAttr()["_input_shapes"], i))
	}
	if n.Op() == "Const" && !v.IsFed() {
		return constantShape(n)
	}
	if n.WeightEntry() != "" {
		return sizesOf(n.Attr("shape").GetShape())
	}
	shape := at(n.Attr("_output_shapes"), v.Index())
	// In old graphs, a placeholder's shape with no dimensions means an unknown shape, not a scalar.
	if declared := n.Attr("shape").GetShape(); shape == nil && n.Op() == "Placeholder" && len(declared.GetDim()) > 0 {
		shape = declared
	}
	return sizesOf(shape)
}

func constantShape(n *Node) []int64 {
	if shape := n.Attr("value").GetTensor().GetTensorShape(); shape != nil {
		return sizesOf(shape)
	}
	return []int64{}
}

func sizesOf(shape *tfpb.TensorShapeProto) []int64 {
	if shape == nil || shape.GetUnknownRank() {
		return nil
	}
	sizes := make([]int64, len(shape.GetDim()))
	for i, dim := range shape.GetDim() {
		sizes[i] = max(dim.GetSize(), -1)
	}
	return sizes
}
