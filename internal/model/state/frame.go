package state

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// frame is the main body, or one call of a function.
type frame struct {
	body *graph.Body
	callSite
	// always says that no branch or loop lies between the main body and this frame, so it
	// runs whenever the outermost call does.
	always bool
	// results caches body.Results(), which allocates at each call.
	results []*graph.Value
}

// callSite is a node of a frame, and one of the functions that it calls.
type callSite struct {
	caller *frame
	call   *graph.Node
	callee *graph.Body
}

// place is a value in a frame.
type place struct {
	*frame
	value *graph.Value
}

func (p place) node() *graph.Node { return p.value.Node() }

// input returns the place of an input of its node.
func (p place) input(i int) place { return place{p.frame, p.node().Input(i)} }

// enter returns the one frame for a call.
func (f *Flow) enter(caller *frame, call *graph.Node, callee *graph.Body) *frame {
	site := callSite{caller, call, callee}
	if f.frames[site] == nil {
		entered := &frame{callee, site, caller.always && call.IsPlainCall(), callee.Results()}
		f.frames[site] = entered
		f.spend(frameWork + len(entered.results))
	}
	return f.frames[site]
}

// frameWork is the cost of a frame in steps. It is high because frames take memory.
const frameWork = 16

// calleesOf returns the functions that a node may call, in a fixed order.
func (f *Flow) calleesOf(n *graph.Node) []*graph.Body {
	switch n.Op() {
	case "Const", "Identity", "ReadVariableOp", "AssignVariableOp", "VarHandleOp":
		return nil // Most nodes are these, and a search of the attributes is the slowest part of a visit.
	}
	f.spend(len(n.Attrs()) / 8)
	callees := n.Callees()
	slices.SortFunc(callees, func(a, b *graph.Body) int { return cmp.Compare(a.ID, b.ID) })
	return callees
}

// enterPlainCall returns the frame of the function that a node does nothing but call, or nil.
func (f *Flow) enterPlainCall(caller *frame, n *graph.Node) *frame {
	if !n.Exists() || !n.IsPlainCall() {
		return nil
	}
	callee := cmp.Or(f.graph.Function(n.Op()), f.graph.Function(n.Attr("f").GetFunc().GetName()))
	if callee == nil {
		return nil
	}
	return f.enter(caller, n, callee)
}

func isBranch(n *graph.Node) bool {
	op := n.Op()
	return op == "If" || op == "StatelessIf" || op == "Case" || op == "StatelessCase"
}

// argument returns what the caller gives for an argument. Its value is nil if that is not known.
func (in *frame) argument(i int) place { return place{in.caller, in.call.Argument(i)} }

func (in *frame) result(i int) place {
	if i < 0 || i >= len(in.results) {
		return place{}
	}
	return place{in, in.results[i]}
}

// before steps back through the identity, argument or call that passed p on. The result's value
// is nil if nothing did. For an argument of a loop, it is the value at the first iteration.
func (f *Flow) before(p place) place {
	switch n := p.node(); {
	case n == nil || !f.spend(1):
	case p.value.ArgIndex() >= 0:
		return p.argument(p.value.ArgIndex())
	case n.Op() == "Identity":
		return p.input(0)
	case n.Op() == "IdentityN":
		return p.input(p.value.Index())
	default:
		if callee := f.enterPlainCall(p.frame, n); callee != nil {
			return callee.result(p.value.Index())
		}
	}
	return place{}
}

// origin returns where a value was made.
func (f *Flow) origin(p place) place {
	for earlier := f.before(p); earlier.value != nil; earlier = f.before(p) {
		p = earlier
	}
	return p
}
