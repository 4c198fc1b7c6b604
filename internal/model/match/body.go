// Package match finds runs of nodes by patterns that are written as expressions,
// and replaces them. It knows commutativity, constants, reads of variables and
// shapes, and sees to it that a replacement is safe for the rest of the graph.
package match

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// Body is a body of a graph while it is searched.
type Body struct {
	body *graph.Body
	// unread is the pending removal of Shape nodes, and slices of them, that nothing uses.
	// Tracing leaves them behind, and they would count as readers that block a replacement.
	// The first replacement applies it, so a body with no match is left unchanged.
	unread change
}

// Open starts to search a body.
func Open(body *graph.Body) *Body {
	b := &Body{body: body, unread: newChange()}
	for _, node := range body.Nodes() {
		isSize := node.Op() == "Shape" ||
			slices.Contains([]string{"StridedSlice", "Unpack"}, node.Op()) && b.tensor(node.Input(0)).Op() == "Shape"
		if isSize && b.useCount(node) == 0 && !b.unread.removed[node] {
			b.unread.removed[node] = true
			b.unread.add(b.release(node, nil, nil))
		}
	}
	return b
}

func (b *Body) useCount(node *graph.Node) int { return node.UseCount() + b.unread.uses[node] }

// Nodes returns the first output of each node that is there now.
func (b *Body) Nodes() []Tensor {
	nodes := b.body.Nodes()
	all := make([]Tensor, 0, len(nodes))
	for _, node := range nodes {
		if !b.unread.removed[node] {
			all = append(all, b.tensor(node.Output(0)))
		}
	}
	return all
}
