package catalog

import (
	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// maxNesting bounds compositions within compositions, and so ends a cycle.
const maxNesting = 16

// Expand returns the op's composition. A node for whose op name inline returns an Op is replaced by that op's
// composition, recursively.
func (op *Op) Expand(attrs Attrs, stock Stock, inline func(name string) *Op) (*compose.Graph, error) {
	return op.expand(attrs, stock, inline, 0)
}

func (op *Op) expand(attrs Attrs, stock Stock, inline func(string) *Op, depth int) (*compose.Graph, error) {
	if depth > maxNesting {
		return nil, bug.Errorf("the composition of %s holds itself, or others more than %d deep", op.Name(), maxNesting)
	}
	if err := op.CheckAttrs(attrs); err != nil {
		return nil, err
	}
	graph, err := op.Compose(attrs, stock)
	if err != nil {
		return nil, err
	}
	return graph, graph.Inline(func(node *compose.Node) (*compose.Graph, error) {
		inner := inline(node.Op)
		if inner == nil {
			return nil, nil
		}
		return inner.expand(opdef.Complete(inner.Def, node.Attrs), stock, inline, depth+1)
	})
}
