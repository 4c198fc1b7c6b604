package stopflag

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// kind is how an op runs its functions.
type kind int

const (
	// once is a call or a branch.
	once kind = iota
	// carrying is a loop whose body's results are the next iteration's arguments.
	carrying
	// repeating is a loop that gives its function the same last arguments at every iteration.
	repeating
)

// passers describes the ops that can pass the flag on: they give their last input to their
// functions as the last argument, and do not keep it after they finish. BatchFunction is left
// out because it serves several steps at once, and datasets because they can outlast a step.
var passers = map[string]struct {
	// types is the attribute that lists the types of such inputs.
	types string
	kind  kind
}{
	"PartitionedCall": {"Tin", once}, "StatefulPartitionedCall": {"Tin", once},
	"If": {"Tin", once}, "StatelessIf": {"Tin", once},
	"Case": {"Tin", once}, "StatelessCase": {"Tin", once},
	"While": {"T", carrying}, "StatelessWhile": {"T", carrying}, "For": {"T", carrying},
	"ReduceDataset": {"Targuments", repeating},
}

// group is functions that must take the same arguments: the branches of a node, the condition and
// the body of a loop, or implementations that TensorFlow chooses between.
type group struct {
	functions []*graph.Body
	// fixed says that they cannot take another argument.
	fixed bool
}

// calls is how a graph's bodies lead to each other, and to loops.
type calls struct {
	graph *graph.Graph
	// of holds, by body, the nodes that name functions, read the flag, or are the LoopCond of a TensorFlow 1 loop.
	of       map[*graph.Body][]*graph.Node
	groups   map[*graph.Body]*group
	compiled map[*graph.Body]bool
}

func findCalls(g *graph.Graph) *calls {
	c := &calls{graph: g, of: map[*graph.Body][]*graph.Node{}, groups: map[*graph.Body]*group{}, compiled: g.Compiled()}
	implementations := map[string]*graph.Body{}
	for _, function := range g.Bodies[1:] {
		attrs := function.Function.GetAttr()
		// A gradient cannot take the flag, since TensorFlow pairs its arguments with the results of its forward function.
		isGradient := attrs["forward_function_name"] != nil
		c.groups[function] = &group{functions: []*graph.Body{function}, fixed: isGradient || c.compiled[function] || attrs[mayCompile].GetB()}
		// Implementations of one API must keep the same arguments. Keras saves two for a
		// recurrent layer, one of them for cuDNN.
		if name := string(attrs["api_implements"].GetS()); name != "" && !isGradient {
			if other := implementations[name]; other != nil {
				c.join(other, function)
			}
			implementations[name] = function
		}
	}
	for _, pair := range g.Meta.GetGraphDef().GetLibrary().GetGradient() {
		c.fix(g.Function(pair.GetFunctionName()), g.Function(pair.GetGradientFunc()))
	}
	// A loop's body also gains a result, so a function that is both a loop's body and something else cannot take the flag.
	asLoopBody, asOther := map[*graph.Body]bool{}, map[*graph.Body]bool{}
	for node := range g.Nodes() {
		callees := node.Callees()
		if len(callees) > 0 || node.Op() == "LoopCond" || readsFlag(node.Op()) {
			c.of[node.Body()] = append(c.of[node.Body()], node)
		}
		for _, callee := range callees {
			c.join(callees[0], callee)
			if callee == named(node, "body") && callee != named(node, "cond") {
				asLoopBody[callee] = true
			} else {
				asOther[callee] = true
			}
			if !canPassFlag(node) || asLoopBody[callee] && asOther[callee] {
				c.fix(callee)
			}
		}
	}
	return c
}

// groupOf returns the group of a node's functions, or nil.
func (c *calls) groupOf(node *graph.Node) *group {
	if callees := node.Callees(); len(callees) > 0 {
		return c.groups[callees[0]]
	}
	return nil
}

func (c *calls) join(a, b *graph.Body) {
	large, small := c.groups[a], c.groups[b]
	if large == small {
		return
	}
	if len(large.functions) < len(small.functions) {
		large, small = small, large
	}
	large.functions, large.fixed = append(large.functions, small.functions...), large.fixed || small.fixed
	for _, function := range small.functions {
		c.groups[function] = large
	}
}

func (c *calls) fix(functions ...*graph.Body) {
	for _, function := range functions {
		if function != nil {
			c.groups[function].fixed = true
		}
	}
}

// named returns the function that an attribute names, or nil.
func named(node *graph.Node, attr string) *graph.Body {
	if function := node.Attr(attr).GetFunc(); function != nil {
		return node.Body().Graph().Function(function.GetName())
	}
	return nil
}

// canPassFlag reports whether a node can take one more input for its functions.
func canPassFlag(node *graph.Node) bool {
	passer, known := passers[node.Op()]
	switch {
	case isMarkedForXLA(node) || node.Attr(mayCompile).GetB():
		return false
	case passer.kind != carrying:
		return known || node.IsPlainCall()
	case named(node, "body") == nil || slices.ContainsFunc(node.Uses(), readsWholeList):
		return false
	case node.Op() == "For":
		return true
	}
	cond := named(node, "cond")
	return cond != nil && cond != named(node, "body") && len(cond.Results()) == 1 && cond.Results()[0] != nil
}

func readsWholeList(use graph.Use) bool {
	return use.Kind == graph.Read && use.Node.Input(use.Index).IsWholeList()
}

// mayCompile is the attribute that asks XLA to compile a node or a function if it can, or forbids that.
const mayCompile = "_XlaCompile"

// isMarkedForXLA reports whether xla.compile has claimed a node. It marks nodes, where jit_compile marks functions.
func isMarkedForXLA(node *graph.Node) bool { return node.Attr("_xla_compile_id") != nil }
