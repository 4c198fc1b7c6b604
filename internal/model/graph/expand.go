package graph

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// An Expansion replaces one node with several that do its work. The new nodes wait for what the old
// one waited for, take its device, and stay in its loop or branch. The old node becomes an identity of
// their results, so that whatever fetches it, waits for it or is colocated with it needs no change.
type Expansion struct {
	// Inputs holds what the new nodes are to read in place of the node's inputs.
	Inputs []*Value
	// Gate is an identity that passes the inputs on once the old node could have started. It is nil if none is needed.
	Gate *Node

	old   *Node
	scope string
	// ungated holds the inputs that go around the gate.
	ungated map[*Value]bool
}

// Expand starts to replace n with nodes whose names start with scope. types holds the types of n's inputs.
func (n *Node) Expand(scope string, types []tfpb.DataType) *Expansion {
	x := &Expansion{Inputs: slices.Clone(n.inputs), old: n, scope: scope, ungated: map[*Value]bool{}}
	if l := n.body.links; len(n.controls) == 0 && (len(n.inputs) == 0 || !l.hasLoops && !l.hasBranches) {
		return x
	}
	var places []int
	var gated []*Value
	var gatedTypes []tfpb.DataType
	for i, input := range n.inputs {
		// TensorFlow places a node on the device of each resource that it reads. Two resources
		// may be on different devices, so the gate reads at most one.
		if types[i] == tfpb.DataType_DT_RESOURCE && slices.Contains(gatedTypes, types[i]) {
			x.ungated[input] = true
			continue
		}
		places, gated, gatedTypes = append(places, i), append(gated, input), append(gatedTypes, types[i])
	}
	op, attrs := identityOf(gatedTypes)
	x.Gate = x.Add(Spec{Name: "inputs", Op: op, Attrs: attrs, Inputs: gated, After: n.controls})
	for output, i := range places {
		x.Inputs[i] = x.Gate.Output(output)
	}
	return x
}

// Add adds one of the new nodes. A device in spec counts only if the old node has none.
func (x *Expansion) Add(spec Spec) *Node {
	n := x.add(spec)
	x.holdBack(n)
	return n
}

func (x *Expansion) add(spec Spec) *Node {
	spec.Name, spec.Device = x.scope+spec.name(), cmp.Or(x.old.Device(), spec.Device)
	n := x.old.body.Add(spec)
	n.order = x.old.order &^ 1 // just before the old node
	return n
}

// holdBack makes a new node wait for the gate, unless its inputs or control edges already make it do so.
func (x *Expansion) holdBack(n *Node) {
	if x.Gate != nil && len(n.controls) == 0 && !slices.ContainsFunc(n.inputs, func(v *Value) bool { return !x.ungated[v] }) {
		n.After(x.Gate)
	}
}

// Finish turns the old node into an identity of results, which have the given types, and makes it wait for effects.
func (x *Expansion) Finish(results []*Value, types []tfpb.DataType, effects ...*Node) {
	op, attrs := identityOf(types)
	fullType := x.old.def.GetExperimentalType()
	x.old.Reset(op, attrs, results...)
	x.old.def.ExperimentalType = fullType // its outputs are what they were
	x.old.After(effects...)
}

// identityOf returns the op that passes on tensors of the given types, or NoOp if there are none.
func identityOf(types []tfpb.DataType) (op string, attrs map[string]*tfpb.AttrValue) {
	switch len(types) {
	case 0:
		return "NoOp", nil
	case 1:
		return "Identity", map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(types[0])}
	}
	return "IdentityN", map[string]*tfpb.AttrValue{"T": tfpb.TypesAttr(types)}
}
