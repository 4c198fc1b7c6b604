package graph

import "strings"

// Reachable returns the main body, then the functions that it names, those that they name, and so on.
// A session can run only these. The other functions serve Python, for example to train the model further.
func (g *Graph) Reachable() []*Body {
	bodies := []*Body{g.Main()}
	g.callers = map[*Body][]*Node{}
	for i := 0; i < len(bodies); i++ {
		for _, node := range bodies[i].Nodes() {
			for _, callee := range node.Callees() {
				if g.callers[callee] == nil {
					bodies = append(bodies, callee)
				}
				g.callers[callee] = append(g.callers[callee], node)
			}
		}
	}
	return bodies
}

// Callers returns the nodes of reachable bodies that name this function.
func (b *Body) Callers() []*Node {
	if b.graph.callers == nil {
		b.graph.Reachable() // fills in callers
	}
	return b.graph.callers[b]
}

// Argument returns the input that a call, a branch or a loop gives to its functions as argument i.
// For a loop, that is the argument of the first iteration only. For any other node, Argument returns nil.
func (n *Node) Argument(i int) *Value {
	switch op := strings.TrimPrefix(n.Op(), "Stateless"); {
	case i < 0:
	case op == "If" || op == "Case":
		return n.Input(i + 1)
	case n.IsLoop() || n.IsPlainCall():
		return n.Input(i)
	}
	return nil
}

// IsLoop reports whether it is a While, with or without state.
func (n *Node) IsLoop() bool { return n.Op() == "While" || n.Op() == "StatelessWhile" }
