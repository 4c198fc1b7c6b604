package match

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Input is a Tensor, or a *New.
type Input interface{ isInput() }

func (Tensor) isInput() {}
func (*New) isInput()   {}

// New is a node to add, which has one output.
type New struct {
	Op     string
	Attrs  map[string]*tfpb.AttrValue
	Inputs []Input
}

// Const returns a constant to add.
func Const(value tensor.Tensor) *New {
	spec := graph.Const("", value)
	return &New{Op: spec.Op, Attrs: spec.Attrs}
}

// reads returns the nodes that give the existing tensors which it needs, once for each use.
func (n *New) reads() (nodes []*graph.Node) {
	for _, input := range n.Inputs {
		switch input := input.(type) {
		case Tensor:
			nodes = append(nodes, input.value.Node())
		case *New:
			nodes = append(nodes, input.reads()...)
		}
	}
	return nodes
}

// The reasons why Replace may refuse.
var (
	ErrUsedElsewhere = errors.New("a result from its middle is used elsewhere")
	ErrDevices       = errors.New("its nodes are on different devices")
)

// foldable holds the ops of constant expressions and shape arithmetic. Their nodes go when their last reader does.
var foldable = []string{
	"Cast", "ConcatV2", "Const", "Fill", "GatherV2", "Identity", "Mul", "Neg", "Pack", "Pow", "Prod",
	"RealDiv", "Rsqrt", "Shape", "Sqrt", "StridedSlice", "Sub", "Unpack",
}

// Replace gives the root's node a new op and inputs, and removes what only it needed. The node
// keeps its name and device, and waits for all that the old nodes waited for. The match is then spent.
func (m *Match) Replace(with *New) error {
	b, root := m.Root.body, m.Root.Node()
	if slices.ContainsFunc(m.middles, func(node *graph.Node) bool { return node.Device() != root.Device() }) {
		return ErrDevices
	}
	needed := with.reads()
	change := b.release(root, needed, m.middles)
	if slices.ContainsFunc(m.middles, func(node *graph.Node) bool { return node != root && !change.removed[node] }) {
		return ErrUsedElsewhere
	}
	e := emitter{root: root, controls: controlsBetween(root, needed, m.middles)}
	if b.body.HasLoops() && len(needed) > 0 {
		e.anchor = needed[:1]
	}
	for name := range root.Attrs() {
		if name != "_output_shapes" && name != "_class" {
			root.SetAttr(name, nil)
		}
	}
	root.Reset(with.Op, with.Attrs, e.inputs(with)...)
	root.SetControls(e.controls...)

	change.add(b.unread)
	b.unread = newChange()
	for _, node := range slices.SortedFunc(maps.Keys(change.removed), byName) {
		node.Remove()
	}
	return nil
}

func byName(a, b *graph.Node) int { return strings.Compare(a.Name(), b.Name()) }

// change is what would follow if a node read other tensors.
type change struct {
	// uses holds how many uses each node would gain, or if negative lose.
	uses    map[*graph.Node]int
	removed map[*graph.Node]bool
}

func newChange() change { return change{map[*graph.Node]int{}, map[*graph.Node]bool{}} }

func (c change) add(other change) {
	for node, count := range other.uses {
		c.uses[node] += count
	}
	maps.Copy(c.removed, other.removed)
}

// release works out which nodes nothing would use, if a node read from the needed nodes in place of its inputs.
func (b *Body) release(reader *graph.Node, needed, middles []*graph.Node) change {
	c := newChange()
	for _, node := range needed {
		c.uses[node]++
	}
	for pending := slices.Clone(reader.Inputs()); len(pending) > 0; pending = pending[1:] {
		node := pending[0].Node()
		c.uses[node]--
		if node != reader && b.useCount(node)+c.uses[node] == 0 && mayGo(node, middles) {
			c.removed[node] = true
			pending = append(pending, node.Inputs()...)
		}
	}
	return c
}

func mayGo(node *graph.Node, middles []*graph.Node) bool {
	return slices.Contains(foldable, node.Op()) || slices.Contains(middles, node)
}

// controlsBetween returns what a node waits for, and what those do that it will no longer read.
func controlsBetween(root *graph.Node, needed, middles []*graph.Node) (all []*graph.Node) {
	seen := map[*graph.Node]bool{root: true}
	for _, node := range needed {
		seen[node] = true
	}
	for pending := []*graph.Node{root}; len(pending) > 0; pending = pending[1:] {
		all = append(all, pending[0].Controls()...)
		for _, input := range pending[0].Inputs() {
			if node := input.Node(); !seen[node] && mayGo(node, middles) {
				seen[node], pending = true, append(pending, node)
			}
		}
	}
	slices.SortFunc(all, byName)
	return all
}

// emitter adds the nodes of one replacement.
type emitter struct {
	root     *graph.Node
	controls []*graph.Node
	// anchor is what a constant waits for to stay in its loop's frame, if there are loops.
	anchor []*graph.Node
}

// inputs returns the values that a node is to read, after adding those that are new.
func (e emitter) inputs(with *New) (values []*graph.Value) {
	for _, input := range with.Inputs {
		switch input := input.(type) {
		case Tensor:
			values = append(values, input.value)
		case *New:
			values = append(values, e.add(input))
		}
	}
	return values
}

func (e emitter) add(with *New) *graph.Value {
	spec := graph.Spec{
		Name: e.root.Name() + "/" + strings.ReplaceAll(with.Op, ">", ""), Op: with.Op, Attrs: with.Attrs,
		Inputs: e.inputs(with), After: e.controls, Device: e.root.Device(),
	}
	if len(with.Inputs) == 0 {
		spec.After = e.anchor
	}
	return e.root.Body().Add(spec).Output(0)
}
