package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// ProvedShape returns the shape that it has whenever a session computes it, whatever the caller feeds.
// A size that may vary is -1, and the shape is nil if the rank may. The proof comes from a constant, a variable
// given to ProveVariable, or an op that fails on any other shape. A fed tensor proves nothing.
func (v *Value) ProvedShape() []int64 {
	return slices.Clone(prover{graph: v.node.body.graph}.shape(v))
}

// ProveVariable gives the shape of a variable, by its VarHandleOp or VariableV2 node. The caller must know
// it from the checkpoint, and that nothing assigns another: TensorFlow lets an assignment change a shape.
func (g *Graph) ProveVariable(handle *Node, shape []int64) {
	if g.variables == nil {
		g.variables = map[*Node][]int64{}
	}
	g.variables[handle] = append([]int64{}, shape...)
	g.edited()
}

// subject is what has a shape: a value, or the variable whose handle it is.
type subject struct {
	value    *Value
	variable bool
}

// prover is one step of a proof. The graph keeps the results until it is edited.
type prover struct {
	graph *Graph
	depth int
}

func (p prover) shape(v *Value) []int64 { return p.prove(subject{value: v}) }

func (p prover) prove(s subject) []int64 {
	g := p.graph
	if shape, known := g.proved[s]; known || !s.value.Node().Exists() || s.value.IsFed() || p.depth > maxDepth {
		return shape
	}
	if g.proved == nil {
		g.proved = map[subject][]int64{}
	}
	g.proved[s] = nil // a cycle proves nothing
	p.depth++
	shape := p.follow(s)
	if len(shape) > tensor.MaxRank {
		shape = nil
	}
	g.proved[s] = shape
	return shape
}

// follow goes back through whatever only passes a value on.
func (p prover) follow(s subject) []int64 {
	v, n := s.value, s.value.node
	switch {
	case v.passes() != nil:
		return p.prove(subject{v.passes(), s.variable})
	case v.ArgIndex() >= 0:
		return p.atEveryCall(s)
	case n.IsPlainCall():
		if callees := n.Callees(); len(callees) == 1 && !callees[0].hasAlternatives() {
			return p.prove(subject{callees[0].result(v.Index()), s.variable})
		}
	case v.Index() != 0:
	case n.WeightEntry() != "":
		return sizesOf(n.Attr("shape").GetShape())
	case s.variable && n.Op() == "VarHandleOp", !s.variable && (n.Op() == "VariableV2" || n.Op() == "Variable"):
		return p.graph.variables[n]
	case !s.variable:
		return p.byOp(n)
	}
	return nil
}

// passes returns the value that its node hands on unchanged, or nil.
func (v *Value) passes() *Value {
	switch v.node.Op() {
	case "Identity", "IdentityN", "Snapshot", "StopGradient", "Enter":
		return v.node.Input(v.Index())
	}
	return nil
}

// origin returns the value before any such nodes, or nil if a caller may feed one on the way.
func (v *Value) origin() *Value {
	for steps := 0; v != nil && !v.IsFed() && steps < maxDepth; steps++ {
		if v.passes() == nil {
			return v
		}
		v = v.passes()
	}
	return nil
}

// atEveryCall returns what all the calls of a function prove of one of its arguments.
func (p prover) atEveryCall(s subject) (common []int64) {
	function, i := s.value.node.body, s.value.ArgIndex()
	if function.hasAlternatives() {
		return nil
	}
	for k, call := range function.Callers() {
		if call.isLoop() && !call.keeps(i) {
			return nil
		}
		shape := p.prove(subject{call.Argument(i), s.variable})
		if shape == nil || k > 0 && len(shape) != len(common) {
			return nil
		}
		if k == 0 {
			common = slices.Clone(shape)
		}
		for axis, size := range shape {
			if size != common[axis] {
				common[axis] = -1
			}
		}
	}
	return common
}

// keeps reports whether a loop gives each turn the same value for argument i.
func (n *Node) keeps(i int) bool {
	body := n.body.graph.Function(n.Attr("body").GetFunc().GetName())
	if body == nil {
		return false
	}
	origin := body.result(i).origin()
	return origin != nil && origin.ArgIndex() == i
}

func (b *Body) result(i int) *Value {
	if results := b.linked().results; i >= 0 && i < len(results) {
		return results[i].value
	}
	return nil
}

// hasAlternatives reports whether TensorFlow may run another function in its place, to suit the device.
func (b *Body) hasAlternatives() bool { return b.Function.GetAttr()["api_implements"] != nil }
