package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// parseInput reads "node", "^node", "node:1" or, as functions write it, "node:output:1".
func parseInput(input string) (node string, at port) {
	node, rest, hasPort := strings.Cut(strings.TrimPrefix(input, "^"), ":")
	if !hasPort {
		return node, port{}
	}
	name, digits, isNamed := strings.Cut(rest, ":")
	if !isNamed {
		name, digits = "", rest
	}
	number, err := strconv.ParseUint(digits, 10, 30)
	if err != nil {
		return node, port{rest, unnumbered}
	}
	return node, port{name, int(number)}
}

// linked returns the body's nodes and edges, which it reads from the NodeDefs the first time.
func (b *Body) linked() *links {
	if b.links == nil {
		b.link()
	}
	return b.links
}

// slab hands out parts of one allocation. Linking happens while a model loads, so many small allocations would slow startup.
type slab[T any] []T

// take returns an empty slice with room for count.
func (s *slab[T]) take(count int) []T {
	if len(*s) < count {
		return make([]T, 0, count)
	}
	part := (*s)[:0:count]
	*s = (*s)[count:]
	return part
}

func (s *slab[T]) one() *T { return &s.take(1)[:1][0] }

// linker reads the edges of one body.
type linker struct {
	*Body
	values   slab[Value]
	pointers slab[*Value]
	uses     slab[Use]
}

func (b *Body) link() {
	defs, args := *b.defs, b.Function.GetSignature().GetInputArg()
	count, edges := len(defs)+len(args), 0
	b.links = &links{nodes: make([]*Node, 0, count), byName: make(map[string]*Node, count)}
	for _, arg := range args {
		b.addArg(arg)
	}
	nodes := make([]Node, len(defs))
	for i, def := range defs {
		nodes[i].def = def
		b.enrol(&nodes[i])
		edges += len(def.GetInput())
	}
	read := min(count, edges)
	l := linker{b, make(slab[Value], read), make(slab[*Value], read+edges), make(slab[Use], read)}
	for i := range nodes {
		l.linkInputs(&nodes[i])
	}
	l.linkResults()
}

// enrol adds a node to the body's tables. If a damaged graph has two nodes of one name, the name finds the later one.
func (b *Body) enrol(n *Node) {
	l := b.links
	n.body, n.id, n.order = b, int32(len(l.nodes)), int32(2*len(l.nodes)+1)
	l.nodes, l.byName[n.Name()] = append(l.nodes, n), n
	l.noteOp(n.Op())
}

func (l *links) noteOp(op string) {
	l.hasLoops = l.hasLoops || op == "Enter" || op == "RefEnter"
	l.hasBranches = l.hasBranches || op == "Switch" || op == "RefSwitch" || op == "_SwitchN"
}

func (b *Body) addArg(arg *tfpb.OpDef_ArgDef) *Value {
	attrs := map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(arg.GetType()), "index": tfpb.IntAttr(int64(len(b.links.args)))}
	n := &Node{def: &tfpb.NodeDef{Name: arg.GetName(), Op: ArgOp, Attr: attrs}, state: argument}
	b.enrol(n)
	v := n.valueAt(port{})
	b.links.args = append(b.links.args, v)
	return v
}

func (l *linker) linkInputs(n *Node) {
	n.inputs = l.pointers.take(len(n.def.GetInput()))
	for _, input := range n.def.GetInput() {
		if name, isControl := strings.CutPrefix(input, "^"); isControl {
			n.linkControl(l.node(name))
			continue
		}
		producer, first, count := l.resolve(input)
		for i := range count {
			n.linkInput(l.value(producer, port{first.name, first.number + i}))
		}
	}
}

// maxSpelledOut bounds the length of a list output that resolve expands into one edge for each tensor.
const maxSpelledOut = 64

// resolve returns the outputs that an input names. In a function, "node:output" with no number is all of that output.
func (l *linker) resolve(input string) (producer *Node, first port, count int) {
	name, at := parseInput(input)
	producer = l.node(name)
	if at.number == unnumbered && l.Function != nil {
		def := producer.Definition()
		for _, arg := range def.GetOutputArg() {
			if length := producer.lengthOf(def, arg); arg.GetName() == at.name && length <= maxSpelledOut {
				return producer, port{name: at.name}, length
			}
		}
	}
	return producer, at, 1
}

func (l *linker) linkResults() {
	for i, arg := range l.Function.GetSignature().GetOutputArg() {
		r := result{name: arg.GetName()}
		if input, bound := l.Function.GetRet()[r.name]; bound {
			producer, at, count := l.resolve(input)
			if count != 1 {
				at.number = unnumbered
			}
			r.value = l.value(producer, at)
			r.value.uses = append(r.value.uses, Use{Kind: Returned, Index: i})
		}
		l.links.results = append(l.links.results, r)
	}
	required := l.Function.GetControlRet()
	for _, name := range slices.Sorted(maps.Keys(required)) {
		l.linkControlResult(name, l.node(required[name]))
	}
}

func (b *Body) linkControlResult(name string, n *Node) {
	n.waits = append(n.waits, Use{Kind: Required, Index: len(b.links.controlResults)})
	b.links.controlResults = append(b.links.controlResults, controlResult{name, n})
}

func (l *linker) node(name string) *Node {
	n := l.links.byName[name]
	if n == nil {
		n = &Node{def: &tfpb.NodeDef{Name: name}, state: missing}
		l.enrol(n)
	}
	return n
}

func (l *linker) value(n *Node, at port) *Value {
	v := n.findValue(at)
	if v == nil {
		v = l.values.one()
		*v = Value{node: n, port: at, uses: l.uses.take(1)}
		if n.outputs == nil {
			n.outputs = l.pointers.take(1)
		}
		n.addValue(v)
	}
	return v
}

func (n *Node) linkInput(v *Value) {
	v.uses = append(v.uses, Use{Kind: Read, Node: n, Index: len(n.inputs)})
	n.inputs = append(n.inputs, v)
}

func (n *Node) linkControl(before *Node) {
	before.waits = append(before.waits, Use{Kind: Awaited, Node: n})
	n.controls = append(n.controls, before)
}
