package graph

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Constants traces tensors to the constants that they come from, through
// identities and function calls. It is valid until the graph changes.
type Constants struct {
	callers map[*Body][]caller
	traced  map[tensorIn][]*tfpb.TensorProto
}

// caller is a node that gives a function its arguments, from its input first on.
type caller struct {
	body  *Body
	node  *tfpb.NodeDef
	first int
}

type tensorIn struct {
	body *Body
	name string
}

// Constants returns a tracer for the graph as it is now.
func (g *Graph) Constants() *Constants {
	c := &Constants{callers: map[*Body][]caller{}, traced: map[tensorIn][]*tfpb.TensorProto{}}
	for body, node := range g.Defs() {
		first := 0
		switch op := strings.TrimPrefix(node.GetOp(), "Stateless"); {
		case op == "If" || op == "Case":
			first = 1
		case op != "While" && !g.IsPlainCall(node):
			continue
		}
		for _, callee := range g.Callees(node) {
			c.callers[callee] = append(c.callers[callee], caller{body, node, first})
		}
	}
	return c
}

// maxSources bounds the constants that one tensor is traced to, and so keeps the work linear.
const maxSources = 16

// Sources returns constants that an input holds at some call. It may hold other values at others.
func (c *Constants) Sources(body *Body, input string) (sources []*tfpb.TensorProto) {
	key := tensorIn{body, input}
	if known, ok := c.traced[key]; ok {
		return known
	}
	c.traced[key] = nil // ends a cycle
	defer func() { c.traced[key] = sources }()

	switch node := body.Producer(input); node.GetOp() {
	case "Const":
		return []*tfpb.TensorProto{node.GetAttr()["value"].GetTensor()}
	case "Identity", "Enter":
		if data, _ := Inputs(node); len(data) == 1 {
			return c.Sources(body, data[0])
		}
	}
	arg := slices.IndexFunc(body.Function.GetSignature().GetInputArg(), func(a *tfpb.OpDef_ArgDef) bool { return a.GetName() == input })
	for _, call := range c.callers[body] {
		data, _ := Inputs(call.node)
		if arg < 0 || call.first+arg >= len(data) {
			continue
		}
		for _, source := range c.Sources(call.body, data[call.first+arg]) {
			if len(sources) < maxSources && !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	return sources
}
