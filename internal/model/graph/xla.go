package graph

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// MustCompile is the attribute that jit_compile puts on a function and on its calls.
const MustCompile = "_XlaMustCompile"

// Compiled returns the functions that XLA must compile: those marked so, or
// called so, and all that they call.
func (g *Graph) Compiled() map[*Body]bool {
	var queue []*Body
	for _, body := range g.Bodies {
		if body.Function.GetAttr()[MustCompile].GetB() {
			queue = append(queue, body)
		}
	}
	for _, node := range g.Defs() {
		if compilesCallees(node) {
			queue = append(queue, g.Callees(node)...)
		}
	}
	compiled := map[*Body]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if body := queue[0]; !compiled[body] {
			compiled[body] = true
			for _, node := range body.Defs() {
				queue = append(queue, g.Callees(node)...)
			}
		}
	}
	return compiled
}

func compilesCallees(node *tfpb.NodeDef) bool {
	return node.GetAttr()[MustCompile].GetB() || strings.HasPrefix(node.GetOp(), "Xla")
}
