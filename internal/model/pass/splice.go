package pass

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Replacement says which nodes of an op to splice, and with what.
type Replacement struct {
	// Op is the definition that fits the model's nodes: the current one, or a former.
	Op *catalog.Op `json:"-"`
	// Inline is as for catalog.Op.Expand.
	Inline func(name string) *catalog.Op `json:"-"`
	// OnlyCompiled leaves the nodes that are not under jit_compile.
	OnlyCompiled bool
	// Except leaves the nodes that these kernels serve.
	Except []*tfpb.KernelDef
}

type splicer struct {
	*run
	recorded map[string]*tfpb.OpDef
	compiled map[*graph.Body]bool
	// compositions holds each one by its op and attributes.
	compositions map[string]*composition
	// added holds the functions of the compositions' loops.
	added []*tfpb.FunctionDef
	// effects holds the replaced nodes whose compositions have any.
	effects map[*graph.Body][]string
}

// composition is shared, with its functions, by the nodes that have the same attributes.
type composition struct {
	*compose.Graph
	functionScope string
}

// splice replaces nodes with their compositions.
func splice(r *run) error {
	s := &splicer{
		run: r, recorded: r.graph.Recorded(), compiled: r.graph.Compiled(),
		compositions: map[string]*composition{}, effects: map[*graph.Body][]string{},
	}
	for _, body := range r.graph.Bodies {
		if err := s.spliceBody(body); err != nil {
			return err
		}
	}
	declareEffects(r.graph, s.effects)
	r.graph.AddFunctions(s.added...)
	return nil
}

func (s *splicer) spliceBody(body *graph.Body) error {
	site := newSite(body)
	// moved holds, by "node:output", where each output of a replaced node starts among the identity's.
	moved := map[string]int{}
	var nodes []*tfpb.NodeDef
	for _, node := range body.Defs() {
		replacement, attrs, wanted := s.choose(body, node)
		if !wanted {
			nodes = append(nodes, node)
			continue
		}
		if err := s.ctx.Err(); err != nil {
			return err
		}
		op := node.GetOp()
		c, err := s.compose(replacement, attrs, node)
		if err != nil && !s.KeepFaulty {
			return nodeError(body, node.GetName(), op, err)
		}
		if err == nil {
			outputs := replacement.Op.Def.GetOutputArg()
			for i, arg := range outputs {
				// A function's nodes know an output by the name that it had when the model was saved.
				if then := s.recorded[op].GetOutputArg(); len(then) == len(outputs) {
					arg = then[i]
				}
				moved[node.GetName()+":"+arg.GetName()] = opdef.Count(attrs, outputs[:i]...)
			}
			nodes = append(nodes, site.replace(node, c)...)
			s.Replaced[op]++
			if hasEffects(c.Graph) {
				s.effects[body] = append(s.effects[body], node.GetName())
			}
		}
		nodes = append(nodes, node)
	}
	if len(moved) == 0 {
		return nil
	}
	body.SetNodes(nodes)
	if body.Function != nil {
		followOutputs(body, moved)
	}
	return nil
}

// choose says whether to replace a node, and gives its attributes with the model's own defaults.
func (s *splicer) choose(body *graph.Body, node *tfpb.NodeDef) (r Replacement, attrs opdef.Attrs, wanted bool) {
	r, wanted = s.Splice[node.GetOp()]
	if !wanted || r.OnlyCompiled && !s.compiled[body] {
		return r, nil, false
	}
	attrs = opdef.Complete(r.Op.Def, node.GetAttr(), s.recorded[node.GetOp()])
	return r, attrs, !slices.ContainsFunc(r.Except, func(k *tfpb.KernelDef) bool { return kernels.Serves(k, attrs) })
}

func (s *splicer) compose(r Replacement, attrs opdef.Attrs, node *tfpb.NodeDef) (*composition, error) {
	if err := opdef.Check(r.Op.Def, attrs); err != nil {
		return nil, err
	}
	data, _ := graph.Inputs(node)
	if want := opdef.Count(attrs, r.Op.Def.GetInputArg()...); len(data) != want {
		return nil, fmt.Errorf("it has %d inputs, but the op takes %d", len(data), want)
	}
	key := node.GetOp() + " " + opdef.Key(r.Op.Def, attrs)
	if c := s.compositions[key]; c != nil {
		return c, nil
	}
	expanded, err := r.Op.Expand(attrs, s.Stock, r.Inline)
	if err != nil {
		return nil, err
	}
	taken := func(f *tfpb.FunctionDef) bool { return s.graph.Function(f.GetSignature().GetName()) != nil }
	// The suffix keeps scopes apart, though a converted model has taken some already.
	for scope := fmt.Sprint("opbridge_", len(s.compositions), "_"); ; scope += "_" {
		functions := expanded.Emit(compose.Site{FunctionScope: scope, Inputs: data}).Functions
		if !slices.ContainsFunc(functions, taken) {
			s.compositions[key], s.added = &composition{expanded, scope}, append(s.added, functions...)
			return s.compositions[key], nil
		}
	}
}

// followOutputs renames tensors in a function, which names them by their op's
// output: "gelu:activations:0" becomes the identity's "gelu:output:0".
func followOutputs(body *graph.Body, moved map[string]int) {
	follow := func(tensor string) string {
		node, port, _ := strings.Cut(tensor, ":")
		output, number, _ := strings.Cut(port, ":")
		first, ok := moved[node+":"+output]
		if !ok {
			return tensor
		}
		index, _ := strconv.Atoi(number) // 0 if absent
		return fmt.Sprint(node, ":output:", first+index)
	}
	for _, node := range body.Defs() {
		for i, input := range node.GetInput() {
			node.Input[i] = follow(input)
		}
	}
	for name, result := range body.Function.GetRet() {
		body.Function.Ret[name] = follow(result)
	}
}
