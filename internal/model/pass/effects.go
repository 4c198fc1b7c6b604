package pass

import (
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// TensorFlow inlines a function only if each stateful node in it leads to a control output,
// and each call of it has a control edge. A function that stays a call is optimised with no
// devices, so that it is slower, and a Keras LSTM in it loses its choice of implementation.

// hasEffects reports whether a composition has a node that TensorFlow holds to be stateful.
func hasEffects(c *compose.Graph) bool {
	for node := range c.All {
		if node.Stateful || node.Check != nil || node.Body != nil {
			return true
		}
	}
	return false
}

// declareEffects does what Python would have done for some nodes that have gained effects.
func declareEffects(g *graph.Graph, effects map[*graph.Body][]string) {
	calls := map[*graph.Body][]string{}
	for body, node := range g.Defs() {
		if body.Function == nil || !g.IsPlainCall(node) {
			continue
		}
		for _, callee := range g.Callees(node) {
			if effects[callee] != nil {
				calls[body] = append(calls[body], node.GetName())
			}
		}
	}
	for _, body := range g.Bodies[1:] {
		if nodes := append(calls[body], effects[body]...); nodes != nil {
			addControlOutput(body, nodes)
		}
	}
}

func addControlOutput(body *graph.Body, nodes []string) {
	function, gather := body.Function, &tfpb.NodeDef{Name: "opbridge_effects", Op: "NoOp"}
	for body.Producer(gather.GetName()) != nil {
		gather.Name += "_"
	}
	for _, node := range nodes {
		gather.Input = append(gather.Input, "^"+node)
	}
	body.SetNodes(append(body.Defs(), gather))
	if function.ControlRet == nil {
		function.ControlRet = map[string]string{}
	}
	if function.Signature == nil {
		function.Signature = &tfpb.OpDef{}
	}
	function.ControlRet[gather.GetName()] = gather.GetName()
	function.Signature.ControlOutput = append(function.Signature.ControlOutput, gather.GetName())
}
