package pass

import (
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Replacement says which nodes of an op to splice, and with what.
type Replacement struct {
	// Op is the version of the op that fits the model's nodes: the current one, or an earlier one.
	Op *catalog.Op `json:"-"`
	// Inline is as for catalog.Op.Expand.
	Inline func(name string) *catalog.Op `json:"-"`
	// OnlyCompiled limits splicing to the nodes under jit_compile.
	OnlyCompiled bool
	// Except lists kernels. A node that one of them can run is not spliced.
	Except []*tfpb.KernelDef
}

type splicer struct {
	*run
	recorded map[string]*tfpb.OpDef
	compiled map[*graph.Body]bool
	// compositions caches the compositions by op and attributes.
	compositions map[string]*composition
	// added holds the functions of the compositions' loops.
	added []*tfpb.FunctionDef
	// effects holds, by body, the replaced nodes whose compositions have side effects.
	effects map[*graph.Body][]*graph.Node
}

// composition is shared, with its functions, by the nodes that have the same attributes.
type composition struct {
	*compose.Graph
	// emitted holds a NodeDef for each of Graph.Nodes, whose attributes name the composition's functions.
	emitted []*tfpb.NodeDef
}

// splice replaces nodes with their compositions.
func splice(r *run) error {
	s := &splicer{
		run: r, recorded: r.graph.Recorded(), compiled: r.graph.Compiled(),
		compositions: map[string]*composition{}, effects: map[*graph.Body][]*graph.Node{},
	}
	r.graph.Define(func(op string) *tfpb.OpDef {
		if replacement, ok := r.Splice[op]; ok {
			return replacement.Op.Def
		}
		return nil
	})
	for node := range r.graph.Nodes() {
		if err := s.spliceNode(node); err != nil {
			return err
		}
	}
	declareEffects(r.graph, s.effects)
	r.graph.AddFunctions(s.added...)
	return nil
}

func (s *splicer) spliceNode(node *graph.Node) error {
	replacement, attrs, wanted := s.choose(node)
	if !wanted {
		return nil
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	c, err := s.compose(replacement, attrs, node)
	if err != nil && s.KeepFaulty {
		return nil
	}
	if err != nil {
		return nodeError(node.Body(), node.Name(), node.Op(), err)
	}
	s.Replaced[node.Op()]++
	c.replace(node)
	if hasEffects(c.Graph) {
		s.effects[node.Body()] = append(s.effects[node.Body()], node)
	}
	return nil
}

// choose says whether to replace a node, and gives its attributes with the model's own defaults.
func (s *splicer) choose(node *graph.Node) (r Replacement, attrs opdef.Attrs, wanted bool) {
	r, wanted = s.Splice[node.Op()]
	if !wanted || r.OnlyCompiled && !s.compiled[node.Body()] {
		return r, nil, false
	}
	attrs = opdef.Complete(r.Op.Def, node.Attrs(), s.recorded[node.Op()])
	return r, attrs, !slices.ContainsFunc(r.Except, func(k *tfpb.KernelDef) bool { return kernels.Serves(k, attrs) })
}

func (s *splicer) compose(r Replacement, attrs opdef.Attrs, node *graph.Node) (*composition, error) {
	if err := opdef.Check(r.Op.Def, attrs); err != nil {
		return nil, err
	}
	data := node.Inputs()
	if want := opdef.Count(attrs, r.Op.Def.GetInputArg()...); len(data) != want {
		return nil, fmt.Errorf("it has %d inputs, but the op takes %d", len(data), want)
	}
	key := node.Op() + " " + opdef.Key(r.Op.Def, attrs)
	if c := s.compositions[key]; c != nil {
		return c, nil
	}
	expanded, err := r.Op.Expand(attrs, s.Stock, r.Inline)
	if err != nil {
		return nil, err
	}
	taken := func(f *tfpb.FunctionDef) bool { return s.graph.Function(f.GetSignature().GetName()) != nil }
	// Lengthen the scope until no function's name clashes. A model that was converted before already has such names.
	for scope := fmt.Sprint("opbridge_", len(s.compositions), "_"); ; scope += "_" {
		emitted := expanded.Emit(compose.Site{FunctionScope: scope, Inputs: make([]string, len(data))})
		if !slices.ContainsFunc(emitted.Functions, taken) {
			s.compositions[key], s.added = &composition{expanded, emitted.Nodes}, append(s.added, emitted.Functions...)
			return s.compositions[key], nil
		}
	}
}
