package pass

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/compose"
)

// TensorFlow inlines a function only if each stateful node in it leads to a control output, and each call of it has
// a control edge. Splicing must keep that true. A function that is not inlined is optimised without knowing its
// devices, so it is slower, and a Keras LSTM in it can no longer choose between its CPU and cuDNN implementations.

// hasEffects reports whether a composition has a node that TensorFlow treats as stateful.
func hasEffects(c *compose.Graph) bool {
	for node := range c.All {
		if node.Stateful || node.Check != nil || node.Body != nil {
			return true
		}
	}
	return false
}

// declareEffects adds control outputs, as Python would have, for the nodes in effects and for the calls of their functions.
func declareEffects(g *graph.Graph, effects map[*graph.Body][]*graph.Node) {
	gained := func(callee *graph.Body) bool { return effects[callee] != nil }
	for _, body := range g.Bodies[1:] {
		calls := slices.DeleteFunc(body.Nodes(), func(node *graph.Node) bool {
			return !node.IsPlainCall() || !slices.ContainsFunc(node.Callees(), gained)
		})
		if nodes := append(calls, effects[body]...); len(nodes) > 0 {
			body.AddControlResult(body.Add(graph.Spec{Name: "opbridge_effects", Op: "NoOp", After: nodes}))
		}
	}
}
