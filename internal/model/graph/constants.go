package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Constants traces values to the constants that they come from, through identities and
// function calls. The zero value is ready to use, and is valid until the graph changes.
type Constants struct {
	traced map[*Value][]*tfpb.TensorProto
}

// maxSources bounds the constants that one value is traced to, and so keeps the work linear.
const maxSources = 16

// maxDepth bounds recursion along edges, so that a very long chain of nodes cannot overflow the stack.
const maxDepth = 10_000

// Sources returns constants that v holds in at least one call of its function. In other calls it may hold other values.
func (c *Constants) Sources(v *Value) []*tfpb.TensorProto { return c.trace(v, 0) }

func (c *Constants) trace(v *Value, depth int) (sources []*tfpb.TensorProto) {
	if known, ok := c.traced[v]; ok || v == nil || depth > maxDepth {
		return known
	}
	if c.traced == nil {
		c.traced = map[*Value][]*tfpb.TensorProto{}
	}
	c.traced[v] = nil // ends a cycle
	defer func() { c.traced[v] = sources }()

	switch node := v.node; node.Op() {
	case "Const":
		return []*tfpb.TensorProto{node.Attr("value").GetTensor()}
	case "Identity", "Enter":
		return c.trace(node.Input(0), depth+1)
	case ArgOp:
		for _, call := range node.body.Callers() {
			for _, source := range c.trace(call.Argument(v.ArgIndex()), depth+1) {
				if len(sources) < maxSources && !slices.Contains(sources, source) {
					sources = append(sources, source)
				}
			}
		}
	}
	return sources
}
