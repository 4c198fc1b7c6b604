package graph

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Commit writes the edits to Meta. What was not edited stays exactly as it was. Nodes and values stay valid.
// It also takes note of any change that the caller has made to Meta's signatures, collections and the like.
func (g *Graph) Commit() {
	for _, body := range g.Bodies {
		body.commit()
		if body.links != nil {
			body.links.mentions = nil
		}
	}
	g.captured = nil
	g.edited()
}

func (b *Body) commit() {
	if !b.changed {
		return
	}
	b.changed = false
	nodes := b.Nodes()
	slices.SortStableFunc(nodes, func(x, y *Node) int { return cmp.Compare(x.order, y.order) })
	defs := make([]*tfpb.NodeDef, len(nodes))
	for i, n := range nodes {
		if n.changed {
			n.def.Input, n.changed = n.inputNames(), false
		}
		defs[i] = n.def
	}
	*b.defs = defs
	for _, r := range b.links.results {
		if r.value != nil {
			put(&b.Function.Ret, r.name, r.value.Name())
		}
	}
	for _, r := range b.links.controlResults {
		put(&b.Function.ControlRet, r.name, r.node.Name())
	}
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func (n *Node) inputNames() (names []string) {
	for _, v := range n.inputs {
		names = append(names, v.Name())
	}
	for _, before := range n.controls {
		names = append(names, "^"+before.Name())
	}
	return names
}

// Name returns the value's name as a NodeDef of its body spells an input. In the main body, output 0 has no ":0".
func (v *Value) Name() string {
	switch at := v.port; {
	case at.number == unnumbered:
		return v.node.Name() + ":" + at.name
	case at.name != "":
		return v.node.Name() + ":" + at.name + ":" + strconv.Itoa(at.number)
	case at.number != 0:
		return v.node.Name() + ":" + strconv.Itoa(at.number)
	}
	return v.node.Name()
}

// TensorName returns the name of a value of the main body as a signature has it, such as "node:0".
func (v *Value) TensorName() string { return v.node.Name() + ":" + strconv.Itoa(v.Index()) }
