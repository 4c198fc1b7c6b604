package match

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/fold"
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

// reads returns the existing tensors that it needs, once for each use.
func (n *New) reads() (values []*graph.Value) {
	for _, input := range n.Inputs {
		switch input := input.(type) {
		case Tensor:
			values = append(values, input.value)
		case *New:
			values = append(values, input.reads()...)
		}
	}
	return values
}

// The reasons why Replace may refuse.
var (
	ErrUsedElsewhere = errors.New("a result from its middle is used elsewhere")
	ErrDevices       = errors.New("its nodes are on different devices")
	ErrTypes         = errors.New("it needs a check of its shapes, and the model does not tell the types of its inputs")
)

// foldable holds the ops of constant expressions and shape arithmetic. Their nodes go when their last reader does.
var foldable = []string{
	"Cast", "ConcatV2", "Const", "Fill", "GatherV2", "Identity", "Mul", "Neg", "Pack", "Pow", "Prod",
	"RealDiv", "Rsqrt", "Shape", "Sqrt", "StridedSlice", "Sub", "Unpack",
}

// Replace gives the root's node a new op and inputs, and removes what only it needed. The node
// keeps its name and device, and waits for all that the old nodes waited for. Do not use the match afterwards.
// If the match assumes anything, the node becomes a guard, which runs the old nodes where that does not hold.
func (m *Match) Replace(with *New) error {
	b, root := m.Root.body, m.Root.Node()
	if slices.ContainsFunc(m.middles, func(node *graph.Node) bool { return node.Device() != root.Device() }) {
		return ErrDevices
	}
	read := with.reads()
	for _, a := range m.assumed {
		read = append(read, a.test.reads()...)
	}
	needed := make([]*graph.Node, len(read))
	for i, v := range read {
		needed[i] = v.Node()
	}
	change := b.release(root, needed, m.middles)
	if slices.ContainsFunc(m.middles, func(node *graph.Node) bool { return node != root && !change.removed[node] }) {
		return ErrUsedElsewhere
	}
	var g *guard
	if len(m.assumed) > 0 {
		if g = newGuard(m, with, change.removed); g == nil {
			return ErrTypes
		}
	}
	e := &emitter{body: b.body, scope: root.Name() + "/", device: root.Device(), controls: controlsBetween(root, needed, m.middles)}
	if len(read) > 0 && isInLoop(root) {
		e.inFrame = read[0]
	}
	change.add(b.unread)
	b.unread = newChange()
	b.body.Graph().KeepingProofs(func() {
		if g != nil {
			with = g.build()
		}
		for name := range root.Attrs() {
			if name != "_output_shapes" && name != "_class" {
				root.SetAttr(name, nil)
			}
		}
		root.Reset(with.Op, with.Attrs, e.inputs(with)...)
		root.SetControls(e.controls...)
		for _, node := range slices.SortedFunc(maps.Keys(change.removed), byName) {
			node.Remove()
		}
	})
	return nil
}

// isInLoop reports whether a node is inside a TensorFlow 1 loop. It follows just one
// path back, since all paths cross the same frames.
func isInLoop(node *graph.Node) bool {
	body, exits := node.Body(), 0
	for steps := 0; body.HasLoops() && node != nil && steps < body.IDs(); steps++ {
		switch strings.TrimPrefix(node.Op(), "Ref") {
		case "Exit":
			exits++
		case "Enter":
			if exits--; exits < 0 {
				return true
			}
		}
		var earlier *graph.Node
		for before := range node.Predecessors() {
			if !strings.HasSuffix(before.Op(), "NextIteration") {
				earlier = before
			}
		}
		node = earlier
	}
	return false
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

// release works out which nodes would become unused if reader read from needed in place of its present inputs.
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

// controlsBetween returns the control inputs of root, and of the nodes before it that a replacement bypasses.
func controlsBetween(root *graph.Node, needed, middles []*graph.Node) (all []*graph.Node) {
	seen := map[*graph.Node]bool{root: true}
	for _, node := range needed {
		seen[node] = true
	}
	for pending := []*graph.Node{root}; len(pending) > 0; pending = pending[1:] {
		all = append(all, pending[0].Controls()...)
		for _, input := range pending[0].Inputs() {
			if node := input.Node(); !seen[node] && !input.IsFed() && mayGo(node, middles) {
				seen[node], pending = true, append(pending, node)
			}
		}
	}
	slices.SortFunc(all, byName)
	return all
}

// emitter adds the nodes of one replacement.
type emitter struct {
	body          *graph.Body
	scope, device string
	controls      []*graph.Node
	// args maps each tensor to its argument, if the nodes go into a function of their own.
	args map[*graph.Value]*graph.Value
	// Inside a TensorFlow 1 loop, inFrame is a tensor of the current iteration, and anchor is an identity of it.
	inFrame *graph.Value
	anchor  *graph.Node
}

// inputs returns the values that a node is to read, after adding those that are new.
func (e *emitter) inputs(with *New) (values []*graph.Value) {
	for _, input := range with.Inputs {
		switch input := input.(type) {
		case Tensor:
			values = append(values, cmp.Or(e.args[input.value], input.value))
		case *New:
			values = append(values, e.add(input))
		}
	}
	return values
}

func (e *emitter) add(with *New) *graph.Value {
	spec := graph.Spec{
		Name: e.scope + strings.ReplaceAll(with.Op, ">", ""), Op: with.Op, Attrs: with.Attrs,
		Inputs: e.inputs(with), Device: e.device,
	}
	// A node whose inputs are all constant gets no control edges, so that it can be folded into a constant too.
	if len(with.Inputs) == 0 {
		spec.After = e.anchors()
	} else if len(e.controls) > 0 && slices.ContainsFunc(spec.Inputs, func(v *graph.Value) bool { return new(fold.Folder).Of(v) == nil }) {
		spec.After = e.controls
	}
	return e.body.Add(spec).Output(0)
}

// anchors returns the nodes that a new constant must wait for to stay in its loop's
// frame. Outside loops it returns nil: TensorFlow's optimisers would move the edge to
// the producer of the anchor's input, which would then run even if its output is fed.
func (e *emitter) anchors() []*graph.Node {
	if e.inFrame == nil {
		return nil
	}
	if e.anchor == nil {
		e.anchor = e.body.Add(graph.Spec{
			Name: e.scope + "anchor", Op: "Identity", Inputs: []*graph.Value{e.inFrame}, Device: e.device,
			Attrs: typed("T", cmp.Or(typeOf(e.inFrame), tfpb.DataType_DT_FLOAT)),
		})
	}
	return []*graph.Node{e.anchor}
}

func typed(attr string, dtype tfpb.DataType) map[string]*tfpb.AttrValue {
	return map[string]*tfpb.AttrValue{attr: tfpb.TypeAttr(dtype)}
}

// typeOf returns the type of a tensor as its node or a reader tells it, or DT_INVALID.
func typeOf(v *graph.Value) tfpb.DataType {
	dtype := v.Type()
	for _, use := range v.Uses() {
		if dtype == tfpb.DataType_DT_INVALID && use.Kind == graph.Read {
			dtype = use.Node.InputType(use.Index)
		}
	}
	return dtype
}
