package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
)

// loop is a While of the main body, with its functions.
type loop struct {
	Tensor
	outer      *Body
	cond, body *graph.Body
	// args and results are the body's, behind any identities.
	args, results []Tensor
	hoisted       map[*graph.Value]Tensor
}

// openLoop returns nil for a node that is no loop, or is damaged.
func openLoop(outer *Body, t Tensor) *loop {
	if !t.Node().IsLoop() {
		return nil
	}
	function := func(attr string) *graph.Body {
		return t.Node().Body().Graph().Function(t.Attr(attr).GetFunc().GetName())
	}
	l, count := &loop{Tensor: t, outer: outer, cond: function("cond"), body: function("body"), hoisted: map[*graph.Value]Tensor{}}, len(t.Node().Inputs())
	if l.cond == nil || l.body == nil || len(l.cond.Args()) != count || len(l.cond.Results()) != 1 ||
		len(l.body.Args()) != count || len(l.body.Results()) != count {
		return nil
	}
	inner := Open(l.body)
	for i, arg := range l.body.Args() {
		l.args, l.results = append(l.args, inner.Tensor(arg)), append(l.results, inner.Tensor(l.body.Results()[i]).Source())
	}
	return l
}

// variable returns the index of the loop variable that t is, or -1. t may belong to the loop's body or its condition.
func variable(t Tensor) int {
	if !t.Exists() {
		return -1
	}
	return t.Source().Value().ArgIndex()
}

// first returns the value that a variable starts with.
func (l *loop) first(i int) Tensor { return l.Input(i).Source() }

// keeps reports whether a variable never changes.
func (l *loop) keeps(i int) bool { return i >= 0 && l.results[i] == l.args[i] }

// isTurn reports whether t is a loop variable that counts the iterations from 0.
func (l *loop) isTurn(t Tensor) bool {
	i := variable(t)
	return i >= 0 && isA(Int(0), l.first(i)) && isA(Add(just(l.args[i]), Int(1)), l.results[i])
}

// outside returns a tensor of the main body that equals t, a tensor inside the loop, at every iteration. It returns
// the zero Tensor if there is none. It may copy nodes out of the loop, which stay until the graph is pruned.
func (l *loop) outside(t Tensor) Tensor {
	t = t.Source()
	if i := variable(t); l.keeps(i) {
		return l.first(i)
	}
	twin, seen := l.hoisted[t.Value()]
	if seen || t.Node() == nil || !fold.MayFold(t.Node()) || t.Value().Index() < 0 || len(l.hoisted) > maxLoopNodes {
		return twin
	}
	l.hoisted[t.Value()] = Tensor{} // ends a cycle
	node := &New{Op: t.Op(), Attrs: publicAttrs(t)}
	for i := range t.Node().Inputs() {
		input := l.outside(t.Input(i))
		if !input.Exists() {
			return Tensor{}
		}
		node.Inputs = append(node.Inputs, input)
	}
	l.hoisted[t.Value()] = l.outer.Tensor(node.Add(l.Node()).Output(t.Value().Index()))
	return l.hoisted[t.Value()]
}

// maxLoopNodes bounds the work of reading one loop.
const maxLoopNodes = 1000

// limits returns tensors of the main body whose minimum is the number of iterations. It
// returns nil unless the condition only compares counters with limits.
func (l *loop) limits() (limits []Tensor) {
	pending := []Tensor{Open(l.cond).Tensor(l.cond.Results()[0])}
	for steps := 0; len(pending) > 0; steps++ {
		switch t := pending[0].Source(); {
		case t.Op() == "LogicalAnd" && steps < maxLoopNodes:
			pending = append(pending[1:], t.Input(0), t.Input(1))
		case t.Op() == "Less" && l.isTurn(t.Input(0)):
			pending, limits = pending[1:], append(limits, l.outside(t.Input(1)))
		default:
			return nil
		}
	}
	return limits
}

// hasEffects reports whether either function may do more than give its results.
func (l *loop) hasEffects() bool {
	return slices.ContainsFunc(slices.Concat(l.cond.Nodes(), l.body.Nodes()), func(n *graph.Node) bool {
		if n.Op() == "TensorListGetItem" {
			return false // it is stateless, but the graph may lack its definition, which varies by release
		}
		return n.Definition() == nil || n.Definition().GetIsStateful() || len(n.Callees()) > 0
	})
}
