package graph

import (
	"iter"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// ArgOp is the op of the node that stands for a function's argument. No body lists such a node.
const ArgOp = "_Arg"

// Node is one use of an op. Name, Op, Attr, Input and the like work on a nil Node and
// return zero values, so a chain of such calls needs only one check, at its end.
type Node struct {
	// def is up to date except for its inputs, which commit writes.
	def  *tfpb.NodeDef
	body *Body

	inputs []*Value
	// controls holds the nodes that this one waits for. waits holds the control edges and
	// control results that wait for this one.
	controls []*Node
	waits    []Use
	// outputs holds the outputs that have been used or asked for, in no order. byPort indexes them if there are many.
	outputs []*Value
	byPort  map[port]*Value

	id int32
	// order is the key by which commit sorts the NodeDefs. Nodes get odd keys, so that Expansion can put others in between.
	order int32
	state state
	// changed says that def's inputs are out of date.
	changed bool
}

type state uint8

const (
	present state = iota
	argument
	// missing stands for a node that a damaged graph names and lacks.
	missing
	removed
)

// Exists reports whether it is a node or an argument of its body: not nil, removed, or missing from a damaged graph.
func (n *Node) Exists() bool { return n != nil && (n.state == present || n.state == argument) }

// Body returns the body that it is in.
func (n *Node) Body() *Body { return n.body }

// ID returns a small number that no other node of the body has had. It can index a slice of length Body.IDs.
func (n *Node) ID() int { return int(n.id) }

func (n *Node) saved() *tfpb.NodeDef {
	if n == nil {
		return nil
	}
	return n.def
}

// Name returns its name, which never changes.
func (n *Node) Name() string { return n.saved().GetName() }

// Op returns the name of its op, or of the function that it calls.
func (n *Node) Op() string { return n.saved().GetOp() }

// Device returns where it asks to run, or "".
func (n *Node) Device() string { return n.saved().GetDevice() }

// Attr returns an attribute, or nil. Nodes may share a value, so change it only with SetAttr.
func (n *Node) Attr(name string) *tfpb.AttrValue { return n.Attrs()[name] }

// IsTraining reports whether a batch norm is training, which it is unless it says otherwise.
func (n *Node) IsTraining() bool { return n.Attr("is_training") == nil || n.Attr("is_training").GetB() }

// Attrs returns its attributes, for reading.
func (n *Node) Attrs() map[string]*tfpb.AttrValue { return n.saved().GetAttr() }

// Inputs returns the values that it reads. The slice is for reading, until the node is next edited.
func (n *Node) Inputs() []*Value {
	if n == nil {
		return nil
	}
	return slices.Clip(n.inputs)
}

// Input returns input i, or nil.
func (n *Node) Input(i int) *Value {
	if inputs := n.Inputs(); i >= 0 && i < len(inputs) {
		return inputs[i]
	}
	return nil
}

// Controls returns the nodes that it waits for. The slice is for reading, until the node is next edited.
func (n *Node) Controls() []*Node {
	if n == nil {
		return nil
	}
	return slices.Clip(n.controls)
}

// Predecessors yields the nodes that it reads or waits for, once for each edge.
func (n *Node) Predecessors() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, v := range n.inputs {
			if !yield(v.node) {
				return
			}
		}
		for _, before := range n.controls {
			if !yield(before) {
				return
			}
		}
	}
}

// Output returns an output. To give one a new use in a function, the graph must know the op: see Graph.Define.
func (n *Node) Output(i int) *Value { return n.valueAt(n.portOf(i)) }

// Outputs returns the outputs that have been used or asked for, in no order.
func (n *Node) Outputs() []*Value { return slices.Clone(n.outputs) }

// Uses returns every use of the node and of its outputs.
func (n *Node) Uses() []Use {
	uses := slices.Clone(n.waits)
	for _, v := range n.outputs {
		uses = append(uses, v.uses...)
	}
	for _, m := range n.mentions() {
		uses = append(uses, m.Use)
	}
	return uses
}

// UseCount returns len(n.Uses()), without listing them.
func (n *Node) UseCount() int {
	count := len(n.waits) + len(n.mentions())
	for _, v := range n.outputs {
		count += len(v.uses)
	}
	return count
}

// IsFed reports whether a caller may supply any of its outputs.
func (n *Node) IsFed() bool {
	return n != nil && n.body.mentioned().fedNodes[n]
}

// Callees returns the functions that it names: as its op, or in its attributes.
func (n *Node) Callees() []*Body { return n.body.graph.Callees(n.def) }

// IsPlainCall reports whether it does nothing but call a function on its inputs.
func (n *Node) IsPlainCall() bool { return n.body.graph.IsPlainCall(n.def) }

// manyOutputs is the most outputs that findValue searches linearly. A node with more gets a map.
const manyOutputs = 8

// valueAt returns the one Value for a port.
func (n *Node) valueAt(at port) *Value {
	if v := n.findValue(at); v != nil {
		return v
	}
	v := &Value{node: n, port: at}
	n.addValue(v)
	return v
}

func (n *Node) findValue(at port) *Value {
	if n.byPort != nil {
		return n.byPort[at]
	}
	for _, v := range n.outputs {
		if v.port == at {
			return v
		}
	}
	return nil
}

func (n *Node) addValue(v *Value) {
	n.outputs = append(n.outputs, v)
	switch {
	case n.byPort != nil:
		n.byPort[v.port] = v
	case len(n.outputs) > manyOutputs:
		n.byPort = map[port]*Value{}
		for _, v := range n.outputs {
			n.byPort[v.port] = v
		}
	}
}
