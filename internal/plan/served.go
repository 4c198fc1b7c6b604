package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// served is a needed op that has a name from our catalog.
type served struct {
	name string
	op   *catalog.Op
	// form is the op as the model means it: the current definition, a former one, or nil for another op.
	form *catalog.Op
	// recorded is the model's own definition, or nil.
	recorded *tfpb.OpDef
	uses     []*needs.Use
	// attempts holds the outcome of building each use.
	attempts map[*needs.Use]attempt
	// nested names the custom ops in its compositions, at any depth.
	nested map[string]bool
}

// attempt is an op built for one set of attributes.
type attempt struct {
	// graph is the composition, expanded as far as it goes, or nil.
	graph *compose.Graph
	err   error
}

// want adds ops to those that are needed, with the ops that ours are composed of.
func (p *planner) want(names ...string) {
	for _, name := range slices.Sorted(slices.Values(names)) {
		if p.wanted[name] || p.served[name] != nil {
			continue
		}
		if !p.standsInForStock(name) { // a stock op needs no library or kernel of ours
			p.wanted[name] = true
		}
		if op := p.offers.Ops[name]; op != nil {
			p.served[name] = p.newServed(name, op)
			p.want(sortedKeys(p.served[name].nested)...)
		}
	}
}

// standsInForStock reports whether an op is TensorFlow's own, and opbridge has a composition for the releases that lack its kernel.
func (p *planner) standsInForStock(name string) bool {
	op := p.offers.Ops[name]
	return op != nil && op.RewriteOnly && op.Family != catalog.Private && p.world.isStock(name)
}

func (p *planner) newServed(name string, op *catalog.Op) *served {
	s := &served{name: name, op: op, form: op, attempts: map[*needs.Use]attempt{}, nested: map[string]bool{}}
	for _, use := range p.uses() {
		if use.Op() == name {
			s.uses = append(s.uses, use)
		}
	}
	if model := p.request.Model; model != nil && model.Ops[name] > 0 {
		s.recorded = model.Recorded[name]
		s.form = s.findForm(model.Needs)
	}
	for _, use := range s.uses {
		if s.form != nil {
			s.attempts[use] = p.build(s, s.attrs(use))
		}
	}
	// Without a node, only a guess at the attributes can show what a private op is made of.
	if len(s.uses) == 0 && s.form != nil && op.Family == catalog.Private {
		p.build(s, opdef.Complete(op.Def, anyTypes(op)))
	}
	return s
}

// findForm returns the form of the op that the model means. It goes by the recorded
// definition, or else by the nodes and the model's age.
func (s *served) findForm(model *needs.Needs) *catalog.Op {
	forms := []*catalog.Op{s.op}
	if former := s.op.Former; former != nil {
		forms = append(forms, former.Op)
		if s.recorded == nil && (s.name == s.op.LegacyName || savedUpTo(model, former.LastMinor)) {
			slices.Reverse(forms)
		}
	}
	for _, form := range forms {
		fits := s.recorded == nil || form.Accepts(s.recorded)
		if fits && !slices.ContainsFunc(s.uses, func(use *needs.Use) bool { return !isNodeOf(form.Def, use.Node) }) {
			return form
		}
	}
	return nil
}

// isNodeOf reports whether a node has a definition's inputs, and no attribute that it lacks.
func isNodeOf(def *tfpb.OpDef, node *tfpb.NodeDef) bool {
	for name := range node.GetAttr() {
		if name != "_kernel" && opdef.Attr(def, name) == nil {
			return false
		}
	}
	return len(node.GetInput()) == opdef.Count(opdef.Complete(def, node.GetAttr()), def.GetInputArg()...)
}

// graphVersions holds the GraphDef version that TensorFlow 2.0, 2.1, … wrote.
var graphVersions = []int32{119, 175, 175, 440, 561}

// savedUpTo reports whether a model is known to come from TensorFlow 2.minor or earlier.
func savedUpTo(model *needs.Needs, minor int) bool {
	if version, err := abi.ParseVersion(model.SavedBy); err == nil {
		return version.Major < 2 || version.Major == 2 && version.Minor <= minor
	}
	return model.Producer > 0 && model.Producer <= graphVersions[minor]
}

// attrs returns a use's attributes, with the model's own defaults filled in.
func (s *served) attrs(use *needs.Use) opdef.Attrs {
	return opdef.Complete(s.form.Def, use.Node.GetAttr(), s.recorded)
}

// anyTypes gives each of an op's type attributes a value.
func anyTypes(op *catalog.Op) opdef.Attrs {
	attrs := opdef.Attrs{}
	for _, attr := range op.Def.GetAttr() {
		if attr.GetType() == "type" {
			attrs[attr.GetName()] = tfpb.TypeAttr(append(slices.Clone(op.Types[attr.GetName()]), tfpb.DataType_DT_FLOAT)[0])
		}
	}
	return attrs
}

// build builds an op's kernel or composition for some attributes, as a session would, and notes the custom ops in it.
func (p *planner) build(s *served, attrs opdef.Attrs) attempt {
	if s.form.Compose == nil {
		return attempt{err: checkGoKernel(s.form, attrs)}
	}
	graph, err := s.form.Expand(attrs, p.anyDef, func(name string) *catalog.Op {
		op := p.offers.Ops[name]
		if op == nil && p.world.facts.Def(name) != nil || op != nil && p.world.isStock(name) {
			return nil
		}
		s.nested[name] = true
		if op == nil || op.Compose == nil {
			return nil
		}
		return op
	})
	if err != nil {
		return attempt{err: err}
	}
	for node := range graph.All {
		if op := p.offers.Ops[node.Op]; op != nil && op.NewKernel != nil && err == nil {
			err = checkGoKernel(op, opdef.Complete(op.Def, node.Attrs))
		}
	}
	return attempt{graph, err}
}

func checkGoKernel(op *catalog.Op, attrs opdef.Attrs) error {
	if err := op.CheckAttrs(attrs); err != nil {
		return err
	}
	_, err := op.NewKernel(attrs)
	return err
}

// anyDef returns the definition of an op that is there, or can be provided.
func (p *planner) anyDef(name string) *tfpb.OpDef {
	if def := p.world.def(name); def != nil {
		return def
	}
	if op := p.offers.Ops[name]; op != nil {
		return op.Def
	}
	for _, lib := range p.offers.Given {
		if def := lib.def(name); def != nil {
			return def
		}
	}
	return nil
}
