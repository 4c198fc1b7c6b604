package plan

import (
	"maps"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/forest"
)

// ours returns those of our ops that can serve the model. The rest must come from a package. The model may be nil.
func (m *Model) ours(ops map[string]*catalog.Op) map[string]*catalog.Op {
	if m == nil || m.UnknownForest == "" {
		return ops
	}
	ops = maps.Clone(ops)
	maps.DeleteFunc(ops, func(_ string, op *catalog.Op) bool { return op.Family == forest.Family && op.RewriteOnly })
	return ops
}

// whyNotOurs returns why we cannot provide a package's ops for this model, though we do for others, or "".
func (p *planner) whyNotOurs(pkg string) string {
	if model := p.request.Model; model != nil && model.UnknownForest != "" && pkg == forest.Family.Package {
		return "; " + model.UnknownForest
	}
	return ""
}
