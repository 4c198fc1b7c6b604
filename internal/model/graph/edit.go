package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Spec describes a node to add.
type Spec struct {
	// Name gets a suffix if it is taken. By default it is made from the op's.
	Name, Op string
	Attrs    map[string]*tfpb.AttrValue
	Inputs   []*Value
	// After holds the nodes to wait for.
	After  []*Node
	Device string
}

func (s Spec) name() string { return cmp.Or(s.Name, strings.ReplaceAll(s.Op, ">", "")) }

// Const describes a constant.
func Const(name string, value tensor.Tensor) Spec {
	return Spec{Name: name, Op: "Const", Attrs: map[string]*tfpb.AttrValue{
		"dtype": tfpb.TypeAttr(value.Type), "value": tfpb.TensorAttr(value.Proto()),
	}}
}

// Add adds a node. Its inputs must be values of this body.
func (b *Body) Add(spec Spec) *Node {
	name := b.FreshName(spec.name())
	n := &Node{def: &tfpb.NodeDef{Name: name, Op: spec.Op, Device: spec.Device, Attr: maps.Clone(spec.Attrs)}}
	b.enrol(n)
	if spec.Attrs[colocationAttr] != nil {
		b.links.mentions = nil
	}
	n.SetInputs(spec.Inputs...)
	n.After(spec.After...)
	return n
}

// FreshName returns a name that no node of the body has had: the given one, or that with a suffix.
func (b *Body) FreshName(base string) string {
	l, name := b.linked(), base
	for l.byName[name] != nil {
		put(&l.suffixes, base, l.suffixes[base]+1)
		name = fmt.Sprint(base, "_", l.suffixes[base])
	}
	return name
}

// AddArg appends an argument to a function. The caller must update the nodes that call the function.
func (b *Body) AddArg(name string, dtype tfpb.DataType) *Value {
	arg, signature := &tfpb.OpDef_ArgDef{Name: b.FreshName(name), Type: dtype}, b.signature()
	signature.InputArg = append(signature.InputArg, arg)
	if shapes := b.Function.GetAttr()["_input_shapes"].GetList(); shapes != nil {
		shapes.Shape = append(shapes.Shape, &tfpb.TensorShapeProto{UnknownRank: true})
	}
	b.touch()
	return b.addArg(arg)
}

// AddResult appends a result to a function. The caller must choose an unused name, and update the nodes that call the function.
func (b *Body) AddResult(name string, v *Value) {
	l, signature := b.linked(), b.signature()
	signature.OutputArg = append(signature.OutputArg, &tfpb.OpDef_ArgDef{Name: name, Type: v.Type()})
	v.uses = append(v.uses, Use{Kind: Returned, Index: len(l.results)})
	l.results = append(l.results, result{name, v})
	b.touch()
}

// AddControlResult makes every call of the function run n.
func (b *Body) AddControlResult(n *Node) {
	name, signature := n.Name(), b.signature()
	for slices.ContainsFunc(b.linked().controlResults, func(r controlResult) bool { return r.name == name }) {
		name += "_"
	}
	signature.ControlOutput = append(signature.ControlOutput, name)
	b.linkControlResult(name, n)
	b.touch()
}

func (b *Body) signature() *tfpb.OpDef {
	if b.Function.Signature == nil {
		b.Function.Signature = &tfpb.OpDef{}
	}
	return b.Function.Signature
}

func (b *Body) touch() {
	b.changed = true
	b.graph.edited()
}

func (n *Node) touch() {
	n.changed = true
	n.body.touch()
}

// SetAttr sets an attribute, or with nil removes it.
func (n *Node) SetAttr(name string, value *tfpb.AttrValue) {
	if value == nil {
		delete(n.def.Attr, name)
	} else {
		put(&n.def.Attr, name, value)
		if name == colocationAttr {
			n.body.links.mentions = nil
		}
	}
	n.body.graph.edited()
}

// SetDevice sets the device on which the node runs. With "", TensorFlow chooses.
func (n *Node) SetDevice(device string) { n.def.Device = device }

// SetInput makes v the node's input i.
func (n *Node) SetInput(i int, v *Value) {
	use := Use{Kind: Read, Node: n, Index: i}
	drop(&n.inputs[i].uses, use)
	n.inputs[i], v.uses = v, append(v.uses, use)
	n.touch()
}

// SetInputs replaces all its inputs.
func (n *Node) SetInputs(inputs ...*Value) {
	for i, v := range slices.Backward(n.inputs) {
		drop(&v.uses, Use{Kind: Read, Node: n, Index: i})
	}
	n.inputs = nil
	for _, v := range inputs {
		n.linkInput(v)
	}
	n.touch()
}

// drop removes one use from a list, which is in no order.
func drop(uses *[]Use, use Use) {
	for i, other := range slices.Backward(*uses) {
		if other == use {
			last := len(*uses) - 1
			(*uses)[i], *uses = (*uses)[last], (*uses)[:last]
			return
		}
	}
}

// After adds a control edge from each of others to the node. The caller must rule out a cycle.
func (n *Node) After(others ...*Node) {
	awaited := make(map[*Node]bool, len(n.controls))
	for _, before := range n.controls {
		awaited[before] = true
	}
	for _, before := range others {
		if !awaited[before] {
			awaited[before] = true
			n.linkControl(before)
			n.touch()
		}
	}
}

// SetControls replaces the nodes that it waits for.
func (n *Node) SetControls(others ...*Node) {
	for _, before := range n.controls {
		drop(&before.waits, Use{Kind: Awaited, Node: n})
	}
	n.controls = nil
	n.After(others...)
	n.touch()
}

// Reset gives the node another op, with that op's attributes and inputs. The node keeps its name, device,
// control edges, annotations (the attributes that start with "_") and uses: what read output i reads the
// new output i. An output whose Index is unknown is assumed to be part of the old op's first output.
func (n *Node) Reset(op string, attrs map[string]*tfpb.AttrValue, inputs ...*Value) {
	outputs, indexes := n.outputs, make([]int, len(n.outputs))
	for i, v := range outputs {
		if indexes[i] = v.Index(); indexes[i] < 0 {
			indexes[i] = max(v.port.number, 0)
		}
	}
	all := maps.Clone(attrs)
	for name, value := range n.Attrs() {
		if strings.HasPrefix(name, "_") && name != "_kernel" && all[name] == nil {
			put(&all, name, value)
		}
	}
	n.def.Op, n.def.Attr, n.def.ExperimentalType = op, all, nil
	n.body.links.noteOp(op)
	n.SetInputs(inputs...)

	// In a function, a tensor's name includes the name of the op's output, which may have changed with the op.
	n.outputs, n.byPort = nil, nil
	for i, v := range outputs {
		if at := n.portOf(indexes[i]); at != v.port {
			v.port = at
			v.touchReaders()
		}
		if same := n.findValue(v.port); same != nil {
			v.ReplaceUses(same)
		} else {
			n.addValue(v)
		}
	}
}

func (v *Value) touchReaders() {
	for _, use := range v.uses {
		if use.Kind == Read {
			use.Node.touch()
		}
	}
}

// ReplaceUses makes the nodes and results that read v read another value. The node that produces that value goes on
// reading v, so that a node can be inserted after v. Uses by name, such as a signature's, stay: see UseKind.
func (v *Value) ReplaceUses(with *Value) {
	uses, b := v.uses, v.node.body
	v.uses = nil
	for _, use := range uses {
		switch {
		case use.Kind == Returned:
			b.links.results[use.Index].value = with
		case use.Node == with.node:
			v.uses = append(v.uses, use)
			continue
		default:
			use.Node.inputs[use.Index] = with
			use.Node.touch()
		}
		with.uses = append(with.uses, use)
	}
	b.touch()
}

// ReplaceWaits makes the nodes and control results that wait for n wait for another node.
// If that node itself waits for n, it still does.
func (n *Node) ReplaceWaits(with *Node) {
	for _, use := range slices.Clone(n.waits) {
		switch {
		case use.Kind == Required:
			drop(&n.waits, use)
			n.body.links.controlResults[use.Index].node, with.waits = with, append(with.waits, use)
		case use.Node != with:
			others := slices.DeleteFunc(slices.Clone(use.Node.controls), func(before *Node) bool { return before == n })
			use.Node.SetControls(append(others, with)...)
		}
	}
	n.body.touch()
}

// Bypass makes the nodes that wait for n wait for n's own control inputs instead.
func (n *Node) Bypass() {
	for _, use := range n.Uses() {
		if use.Kind == Awaited {
			others := slices.DeleteFunc(slices.Clone(use.Node.Controls()), func(before *Node) bool { return before == n })
			use.Node.SetControls(append(others, n.Controls()...)...)
		}
	}
}

// Remove takes a node out of its body. Whatever still uses it must go too, or Verify reports it.
func (n *Node) Remove() {
	if n.state == present {
		n.SetInputs()
		n.SetControls()
		n.body.links.mentions.forget(n)
		n.state = removed
	}
}
