package pass

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// site is a body, as far as splicing must know it.
type site struct {
	body *graph.Body
	// hasFrames says that it has TensorFlow 1 loops, in which every node must
	// depend on something of its own iteration.
	hasFrames bool
	// added holds the names that splicing has taken.
	added map[string]bool
}

func newSite(body *graph.Body) *site {
	return &site{body: body, added: map[string]bool{}, hasFrames: slices.ContainsFunc(body.Defs(), func(node *tfpb.NodeDef) bool {
		return node.GetOp() == "Enter" || node.GetOp() == "RefEnter"
	})}
}

// nodeOnly lists the annotations that describe one node, not the work that it does.
var nodeOnly = []string{"_output_shapes", "_gradient_op_type", "_kernel"}

// replace turns a node into an identity of its composition's results, and
// returns the nodes to put before it. The node keeps its name, so whatever
// fetches it, waits for it or is placed with it needs no change.
func (s *site) replace(node *tfpb.NodeDef, c *composition) []*tfpb.NodeDef {
	data, controls := graph.Inputs(node)
	at := compose.Site{Scope: s.freeScope(node.GetName(), c), FunctionScope: c.functionScope, InFunction: s.body.Function != nil, Inputs: data}

	// Behind a gate, the whole composition waits for what the node waited for.
	var nodes []*tfpb.NodeDef
	gate := at.Scope + gateName
	gated := len(controls) > 0 || s.hasFrames && len(data) > 0
	if gated {
		nodes = append(nodes, &tfpb.NodeDef{Name: gate})
		makeIdentity(nodes[0], slices.Concat(data, controls), c.Inputs)
		at.Inputs = make([]string, len(data))
		for i := range data {
			at.Inputs[i] = fmt.Sprint(gate, ":", i)
			if at.InFunction {
				at.Inputs[i] = fmt.Sprint(gate, ":output:", i)
			}
		}
	}
	emitted := c.Emit(at)
	for _, inner := range emitted.Nodes {
		if gated && len(inner.GetInput()) == 0 {
			inner.Input = []string{"^" + gate}
		}
	}
	nodes = append(nodes, emitted.Nodes...)

	maps.DeleteFunc(node.GetAttr(), func(name string, _ *tfpb.AttrValue) bool { return !strings.HasPrefix(name, "_") })
	delete(node.GetAttr(), "_kernel")
	for _, inner := range nodes {
		s.added[inner.GetName()] = true
		// The text of a check can live only on the host.
		if inner.GetAttr()["dtype"].GetType() == tfpb.DataType_DT_STRING {
			continue
		}
		inner.Device = cmp.Or(node.GetDevice(), inner.GetDevice())
		for name, value := range node.GetAttr() {
			if !slices.Contains(nodeOnly, name) && inner.GetAttr()[name] == nil {
				inner.Attr[name] = value
			}
		}
	}
	var types []tfpb.DataType
	for _, output := range c.Outputs {
		types = append(types, output.Type)
	}
	makeIdentity(node, append(emitted.Outputs, controls...), types)
	return nodes
}

const gateName = "inputs"

// freeScope returns a prefix under a node's name that no name in use collides with.
func (s *site) freeScope(name string, c *composition) string {
	for scope := name + "/opbridge"; ; scope += "_" {
		taken := func(name string) bool { return s.added[scope+"/"+name] || s.body.Producer(scope+"/"+name) != nil }
		if !taken(gateName) && !slices.ContainsFunc(c.Nodes, func(node *compose.Node) bool { return taken(node.Name) }) {
			return scope + "/"
		}
	}
}

// makeIdentity makes a node pass on tensors of the given types, if there are any.
func makeIdentity(node *tfpb.NodeDef, inputs []string, types []tfpb.DataType) {
	node.Input = inputs
	if node.Attr == nil {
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
