package graph

import "github.com/opbridge-go/opbridge/internal/tf/tfpb"

// entryAttr marks a weight while the passes run.
const entryAttr = "_opbridge_entry"

// Weight describes a constant whose value is an entry of the checkpoint, being too large for the graph.
// It is a variable of TensorFlow 1's kind, which nodes use with no read between. Package weights has the restore set it.
func Weight(key string, dtype tfpb.DataType, shape []int64) Spec {
	return Spec{Name: "opbridge_weight", Op: "VariableV2", Attrs: map[string]*tfpb.AttrValue{
		"dtype": tfpb.TypeAttr(dtype), "shape": tfpb.ShapeAttr(tfpb.Shape(shape)), entryAttr: tfpb.StringAttr(key),
	}}
}

// WeightEntry returns the key of a node that Weight described, or else "".
func (n *Node) WeightEntry() string { return string(n.Attr(entryAttr).GetS()) }

// SettleWeight makes such a node an ordinary variable.
func (n *Node) SettleWeight() { n.SetAttr(entryAttr, nil) }

// IsReferenceVariable reports whether it is a variable of TensorFlow 1, as a weight is too.
func (n *Node) IsReferenceVariable() bool { return n.Op() == "VariableV2" || n.Op() == "Variable" }
