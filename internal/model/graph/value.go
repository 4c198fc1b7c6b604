package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Value is a tensor: an output of a node, or an argument of a function. Each has one *Value, so == compares them.
type Value struct {
	node *Node
	port port
	// uses holds the edges from the value. Uses by name are in the body's mentions.
	uses []Use
}

// port identifies an output of a node. The main body uses only a number. A function uses the
// name that the op gives to the output, and an index within it, since the output may be a list.
type port struct {
	name   string
	number int
}

// unnumbered marks a port written with a name but no index that could not be expanded
// into single tensors. It is saved as written.
const unnumbered = -1

// Use is something that depends on a value, or on a node.
type Use struct {
	Kind UseKind
	// Node is the node that reads, waits or asks to be colocated. It is nil for the other kinds.
	Node *Node
	// Index says which input of that node, or which result of the function.
	Index int
}

// UseKind is a way to depend on a value or a node.
type UseKind uint8

// The first four kinds are edges within a body. The others refer to a node by name, and edits
// do not redirect them: the node must stay, and only Reset can change what they get from it.
const (
	// Read is an input of a node.
	Read UseKind = iota
	// Returned is a result of a function.
	Returned
	// Awaited is a control edge.
	Awaited
	// Required is a control result of a function.
	Required
	// Colocated is a node's request to share a device, in its attribute _class.
	Colocated
	// Fed is an input of a signature, an asset, or the saver's file name.
	Fed
	// Named is any other mention by a signature, a collection, the saver or the object graph.
	Named
)

// Node returns the node that gives it, which for an argument has the op ArgOp. It returns nil for nil.
func (v *Value) Node() *Node {
	if v == nil {
		return nil
	}
	return v.node
}

// Index returns which output of its node it is. In a function, that is -1 unless the graph knows the op.
func (v *Value) Index() int { return v.node.indexOf(v.port) }

// IsWholeList reports whether v stands for a whole output, which may be a list of any length, as "node:output"
// does in a function. If the graph knows the op and the list is short, it has a value for each tensor instead.
func (v *Value) IsWholeList() bool { return v.port.number == unnumbered }

// ArgIndex returns which argument of its function it is, or -1.
func (v *Value) ArgIndex() int {
	if v.node.state != argument {
		return -1
	}
	return int(v.node.Attr("index").GetI())
}

// Type returns its data type, or DT_INVALID if nothing tells it. That of a reference is the type referred to.
func (v *Value) Type() tfpb.DataType {
	n := v.node
	if n.state == argument {
		return baseType(n.Attr("T").GetType())
	}
	def := n.Definition()
	return n.typeAt(def, def.GetOutputArg(), v.Index())
}

// Uses returns its uses. Those of its node as a whole, such as control edges, are in Node.Uses.
func (v *Value) Uses() []Use {
	uses := slices.Clone(v.uses)
	for _, m := range v.node.mentions() {
		if m.value == v {
			uses = append(uses, m.Use)
		}
	}
	return uses
}

// IsFed reports whether a caller may supply it, in which case its node says nothing of what it holds.
func (v *Value) IsFed() bool {
	return v.node.body.mentioned().fedValues[v]
}
