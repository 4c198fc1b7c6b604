package rewrite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/compose"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// body is the main graph or a function, as far as splicing must know it.
type body struct {
	inFunction bool
	// hasFrames says that it has TensorFlow 1 loops, in which every node must
	// depend on something of its own iteration.
	hasFrames bool
	names     map[string]bool
}

// nodeOnly lists the annotations that describe one node, not the work that it does.
var nodeOnly = []string{"_output_shapes", "_gradient_op_type", "_kernel"}

// replace turns a node into an identity of its composition's results, and
// returns the nodes to put before it. The node keeps its name, so whatever
// fetches it, waits for it or is placed with it needs no change.
func (r *rewriter) replace(b *body, node *tfpb.NodeDef, form Form) ([]*tfpb.NodeDef, error) {
	graph, functionScope, err := r.composition(node, form)
	if err != nil {
		return nil, err
	}
	data := slices.DeleteFunc(slices.Clone(node.GetInput()), isControl)
	controls := slices.DeleteFunc(slices.Clone(node.GetInput()), func(input string) bool { return !isControl(input) })
	if len(data) != len(graph.Inputs) {
		return nil, fmt.Errorf("it has %d inputs, but the op takes %d", len(data), len(graph.Inputs))
	}
	site := compose.Site{Scope: b.freeScope(node.GetName(), graph), FunctionScope: functionScope, InFunction: b.inFunction, Inputs: data}

	// Behind a gate, the whole composition waits for what the node waited for.
	var nodes []*tfpb.NodeDef
	gate := site.Scope + gateName
	gated := len(controls) > 0 || b.hasFrames && len(data) > 0
	if gated {
		nodes = append(nodes, &tfpb.NodeDef{Name: gate})
		makeIdentity(nodes[0], slices.Concat(data, controls), graph.Inputs)
		site.Inputs = make([]string, len(data))
		for i := range data {
			if site.Inputs[i] = fmt.Sprint(gate, ":", i); b.inFunction {
				site.Inputs[i] = fmt.Sprint(gate, ":output:", i)
			}
		}
	}
	emitted := graph.Emit(site)
	for _, inner := range emitted.Nodes {
		if gated && len(inner.GetInput()) == 0 {
			inner.Input = []string{"^" + gate}
		}
	}
	nodes = append(nodes, emitted.Nodes...)

	maps.DeleteFunc(node.GetAttr(), func(name string, _ *tfpb.AttrValue) bool { return !strings.HasPrefix(name, "_") })
	delete(node.GetAttr(), "_kernel")
	for _, inner := range nodes {
		b.names[inner.GetName()] = true
		// The text of a check can live only on the host.
		if inner.GetAttr()["dtype"].GetType() == tfpb.DataType_DT_STRING {
			continue
		}
		inner.Device = node.GetDevice()
		for name, value := range node.GetAttr() {
			if !slices.Contains(nodeOnly, name) && inner.GetAttr()[name] == nil {
				inner.Attr[name] = value
			}
		}
	}
	var types []tfpb.DataType
	for _, output := range graph.Outputs {
		types = append(types, output.Type)
	}
	makeIdentity(node, append(emitted.Outputs, controls...), types)
	return nodes, nil
}

const gateName = "inputs"

func isControl(input string) bool { return strings.HasPrefix(input, "^") }

// freeScope returns a prefix under a node's name that no name in use collides with.
func (b *body) freeScope(name string, graph *compose.Graph) string {
	for scope := name + "/opbridge"; ; scope += "_" {
		taken := func(node *compose.Node) bool { return b.names[scope+"/"+node.Name] }
		if !b.names[scope+"/"+gateName] && !slices.ContainsFunc(graph.Nodes, taken) {
			return scope + "/"
		}
	}
}

// makeIdentity makes a node pass on tensors of the given types, if there are any.
func makeIdentity(node *tfpb.NodeDef, inputs []string, types []tfpb.DataType) {
	if node.Input = inputs; node.Attr == nil {
		node.Attr = map[string]*tfpb.AttrValue{}
	}
	switch len(types) {
	case 0:
		node.Op = "NoOp"
	case 1:
		node.Op, node.Attr["T"] = "Identity", tfpb.TypeAttr(types[0])
	default:
		node.Op, node.Attr["T"] = "IdentityN", tfpb.TypesAttr(types)
	}
}
