package graph

import "github.com/opbridge-go/opbridge/internal/tf/tfpb"

// entryAttr marks a weight while the passes run.
const entryAttr = "_opbridge_entry"

// Weight describes a constant that is too large for the graph, and whose value is the checkpoint entry named key.
// The node is a TensorFlow 1 variable, which other nodes read directly. Package weights makes the restore op set it.
func Weight(key string, dtype tfpb.DataType, shape []int64) Spec {
	return Spec{Name: "opbridge_weight", Op: "VariableV2", Attrs: map[string]*tfpb.AttrValue{
		"dtype": tfpb.TypeAttr(dtype), "shape": tfpb.ShapeAttr(tfpb.Shape(shape)), entryAttr: tfpb.StringAttr(key),
	}}
}

// WeightEntry returns the checkpoint key of a node made from Weight, or "" for any other node.
func (n *Node) WeightEntry() string { return string(n.Attr(entryAttr).GetS()) }

// SettleWeight turns a node made from Weight into an ordinary variable.
func (n *Node) SettleWeight() { n.SetAttr(entryAttr, nil) }

// IsReferenceVariable reports whether the node is a TensorFlow 1 variable. Nodes made from Weight are.
func (n *Node) IsReferenceVariable() bool { return n.Op() == "VariableV2" || n.Op() == "Variable" }
