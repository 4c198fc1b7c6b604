package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Conversion is a plan that allows only rewrites.
type Conversion struct {
	Passes pass.Job
	// Kept names the custom ops that no rewrite turns into stock ones.
	Kept []string
}

// Convert plans a graph that needs no custom op, whatever the process has loaded.
// The needs must cover every node.
func Convert(model *Model, facts *Facts, ops map[string]*catalog.Op) *Conversion {
	p := newPlanner(Request{Model: model}, facts, Offers{Ops: ops}, Policy{})
	p.Passes = pass.Job{Stock: p.anyDef, Splice: map[string]pass.Replacement{}}
	var kept []string
	for _, name := range sortedKeys(model.Ops) {
		s, stock := p.served[name], p.world.isStock(name)
		switch {
		case s != nil && p.composesToStock(s):
			replacement := pass.Replacement{Op: s.form, Inline: p.inlineAll}
			// A private op with a stock op's name serves only the nodes that TensorFlow cannot.
			if stock && !p.standsInForStock(name) && p.suitsLibrary(s) {
				replacement.Except = slices.DeleteFunc(p.world.othersKernels(name), func(k *tfpb.KernelDef) bool { return !onCPU(k) })
			}
			p.Passes.Splice[name] = replacement
			p.Passes.Unpack = p.Passes.Unpack || slices.Contains(fused.Packed, name)
		case !stock && abi.OriginOf(name).Since == abi.Version{}: // a later TensorFlow's stock op is not custom, though this runtime lacks it
			kept = append(kept, name)
		}
	}
	// The custom ops that are kept do not count as obstacles: their library may have kernels for XLA, which the loader will check.
	p.uncompileAround(slices.DeleteFunc(p.findObstacles(), func(o obstacle) bool { return slices.Contains(kept, o.op) }))
	return &Conversion{Passes: p.Passes, Kept: kept}
}

// composesToStock reports whether an op expands to stock ops alone. Nodes whose
// composition fails are ignored here, since the pass reports them.
func (p *planner) composesToStock(s *served) bool {
	if s.form == nil || s.form.Compose == nil || s.op.Family.Whole && slices.ContainsFunc(s.op.Family.Ops(), hasGoKernel) {
		return false
	}
	for _, built := range s.attempts {
		if built.graph == nil {
			continue
		}
		for node := range built.graph.All {
			if !p.world.isStock(node.Op) {
				return false
			}
		}
	}
	return true
}

func hasGoKernel(op *catalog.Op) bool { return op.NewKernel != nil }
