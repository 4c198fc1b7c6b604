package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// definitions is what a graph knows of ops.
type definitions struct {
	// known holds the model's own, and the answers so far for other ops. It is nil until it is needed.
	known   map[string]*tfpb.OpDef
	lookups []func(op string) *tfpb.OpDef
}

// Define adds a source of op definitions, such as a runtime. lookup returns nil for an op that it
// lacks. An op is looked up in this order: the graph's functions, the definitions that the model
// records, these sources (newest first), opbridge's own ops, and a table of common stock ops.
func (g *Graph) Define(lookup func(op string) *tfpb.OpDef) {
	g.definitions = definitions{lookups: append(g.definitions.lookups, lookup)}
}

// Definition returns the definition of its op, or the signature of the function that is its op, or nil.
func (n *Node) Definition() *tfpb.OpDef {
	g, op := n.body.graph, n.Op()
	if n.state == argument || n.state == missing {
		return nil
	}
	if function := g.functions[op]; function != nil {
		return function.Function.GetSignature()
	}
	d := &g.definitions
	if d.known == nil {
		d.known = g.Recorded()
	}
	def, asked := d.known[op]
	if !asked {
		def = d.find(op)
		d.known[op] = def
	}
	return def
}

func (d *definitions) find(op string) *tfpb.OpDef {
	for _, lookup := range slices.Backward(d.lookups) {
		if def := lookup(op); def != nil {
			return def
		}
	}
	if ours := catalog.Lookup(op); ours != nil {
		return ours.Def
	}
	return commonDefs()[op]
}

// attrOrDefault returns an attribute, or the op's default for it, since saving strips attributes that have their defaults.
func (n *Node) attrOrDefault(def *tfpb.OpDef, name string) *tfpb.AttrValue {
	if value := n.Attr(name); value != nil {
		return value
	}
	return opdef.Attr(def, name).GetDefaultValue()
}

// unknownLength stands for the length of a list whose length attribute is missing or negative. It is above every port's number.
const unknownLength = 1 << 30

// lengthOf returns the number of tensors in arg, an input or output of the node's op.
func (n *Node) lengthOf(def *tfpb.OpDef, arg *tfpb.OpDef_ArgDef) int {
	switch {
	case arg.GetTypeListAttr() != "":
		if types := n.attrOrDefault(def, arg.GetTypeListAttr()); types != nil {
			return len(types.GetList().GetType())
		}
	case arg.GetNumberAttr() != "":
		if count := n.attrOrDefault(def, arg.GetNumberAttr()); count != nil && count.GetI() >= 0 {
			return int(min(count.GetI(), unknownLength))
		}
	default:
		return 1
	}
	return unknownLength
}

// countOf returns the total number of tensors in args, or unknownLength.
func (n *Node) countOf(def *tfpb.OpDef, args []*tfpb.OpDef_ArgDef) (count int) {
	for _, arg := range args {
		count = min(count+n.lengthOf(def, arg), unknownLength)
	}
	return count
}

// locate returns the one of args that holds tensor i, and the tensor's index within it. It returns nil if none does.
func (n *Node) locate(def *tfpb.OpDef, args []*tfpb.OpDef_ArgDef, i int) (*tfpb.OpDef_ArgDef, int) {
	for _, arg := range args {
		length := n.lengthOf(def, arg)
		if i >= 0 && i < length {
			return arg, i
		}
		i -= length
	}
	return nil, 0
}

// typeAt returns the type of tensor i of its op's inputs or outputs, or DT_INVALID.
func (n *Node) typeAt(def *tfpb.OpDef, args []*tfpb.OpDef_ArgDef, i int) tfpb.DataType {
	switch arg, i := n.locate(def, args, i); {
	case arg.GetTypeListAttr() != "":
		if types := n.attrOrDefault(def, arg.GetTypeListAttr()).GetList().GetType(); i < len(types) {
			return baseType(types[i])
		}
		return tfpb.DataType_DT_INVALID
	case arg.GetTypeAttr() != "":
		return baseType(n.attrOrDefault(def, arg.GetTypeAttr()).GetType())
	default:
		return baseType(arg.GetType())
	}
}

// InputType returns the type that its op takes as an input, or DT_INVALID.
func (n *Node) InputType(i int) tfpb.DataType {
	def := n.Definition()
	return n.typeAt(def, def.GetInputArg(), i)
}

// baseType returns the type that a reference type refers to, and any other as it is.
func baseType(t tfpb.DataType) tfpb.DataType {
	return t % (tfpb.DataType_DT_FLOAT_REF - tfpb.DataType_DT_FLOAT)
}

// hasOneOutput reports whether the node's recorded shapes show exactly one output. This works even if its op is unknown.
func (n *Node) hasOneOutput() bool { return len(n.Attr("_output_shapes").GetList().GetShape()) == 1 }

// portOf returns the port of output i. In a function, the port has only a number if the output's name is unknown.
func (n *Node) portOf(i int) port {
	if n.body.Function == nil {
		return port{number: i}
	}
	def := n.Definition()
	if arg, number := n.locate(def, def.GetOutputArg(), i); arg != nil {
		return port{arg.GetName(), number}
	}
	if def == nil && i == 0 && n.hasOneOutput() && len(n.outputs) > 0 {
		return n.outputs[0].port
	}
	return port{number: i}
}

// indexOf returns which output a port is, or -1.
func (n *Node) indexOf(at port) int {
	if at.name == "" {
		return at.number
	}
	def := n.Definition()
	if def == nil && n.hasOneOutput() && at.number == 0 {
		return 0
	}
	for i, arg := range def.GetOutputArg() {
		if length := n.lengthOf(def, arg); arg.GetName() == at.name && at.number < length && (at.number != unnumbered || length == 1) {
			if before := n.countOf(def, def.GetOutputArg()[:i]); before < unknownLength {
				return before + max(at.number, 0)
			}
		}
	}
	return -1
}
