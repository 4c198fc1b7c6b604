// Package match finds runs of nodes by patterns that are written as expressions,
// and replaces them. It knows commutativity, constants, reads of variables and
// static shapes, and sees to it that a replacement is safe for the rest of the graph.
package match

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Body is a body of a graph while it is edited. The edits take effect with Commit.
type Body struct {
	body *graph.Body
	// order holds the nodes, with those that were removed; nodes holds the others, by name.
	order []*tfpb.NodeDef
	nodes map[string]*tfpb.NodeDef
	// reads counts, by node, the inputs, control edges, results and signatures that name it.
	reads map[string]int
	// fed holds the nodes whose value a caller may supply.
	fed map[string]bool
	// outputs holds the name of the output of each node that is new, or has a new op.
	outputs map[string]string
	// hasFrames says that it has TensorFlow 1 loops.
	hasFrames bool
}

// Open starts to edit a body of a graph.
func Open(g *graph.Graph, body *graph.Body) *Body {
	b := &Body{
		body: body, order: slices.Clone(body.Defs()), nodes: make(map[string]*tfpb.NodeDef, len(body.Nodes())),
		reads: make(map[string]int, len(body.Defs())), fed: map[string]bool{}, outputs: map[string]string{},
	}
	for _, node := range b.order {
		b.nodes[node.GetName()] = node
		b.hasFrames = b.hasFrames || node.GetOp() == "Enter" || node.GetOp() == "RefEnter"
		b.read(node.GetInput()...)
		for _, with := range node.GetAttr()["_class"].GetList().GetS() {
			b.read(strings.TrimPrefix(string(with), "loc:@"))
		}
	}
	for _, result := range body.Function.GetRet() {
		b.read(result)
	}
	for _, effect := range body.Function.GetControlRet() {
		b.read(effect)
	}
	if body.Function == nil {
		fed, named := needs.Endpoints(g.Meta)
		b.read(named...)
		for _, name := range fed {
			b.read(name)
			b.fed[graph.NodeName(name)] = true
		}
	}
	b.dropUnreadShapes()
	return b
}

func (b *Body) read(inputs ...string) {
	for _, input := range inputs {
		b.reads[graph.NodeName(input)]++
	}
}

// dropUnreadShapes removes the sizes that tracing took and never used, since they would count as readers.
func (b *Body) dropUnreadShapes() {
	for _, node := range b.order {
		isSize := node.GetOp() == "Shape" ||
			slices.Contains([]string{"StridedSlice", "Unpack"}, node.GetOp()) && len(node.GetInput()) > 0 && b.tensor(node.GetInput()[0]).Op() == "Shape"
		if isSize && b.reads[node.GetName()] == 0 && b.nodes[node.GetName()] != nil {
			data, _ := graph.Inputs(node)
			delete(b.nodes, node.GetName())
			b.apply(b.release(data, nil, nil))
		}
	}
}

// Nodes returns the first output of each node that is there now.
func (b *Body) Nodes() []Tensor {
	all := make([]Tensor, 0, len(b.order))
	for _, node := range b.order {
		if b.nodes[node.GetName()] == node {
			all = append(all, Tensor{b, node.GetName(), ""})
		}
	}
	return all
}

// Commit writes the edits to the graph. If there were none, the body stays as it was.
func (b *Body) Commit() {
	if len(b.outputs) == 0 {
		return
	}
	nodes := slices.DeleteFunc(b.order, func(node *tfpb.NodeDef) bool { return b.nodes[node.GetName()] != node })
	b.body.SetNodes(nodes)
	if b.body.Function == nil {
		return
	}
	// A function names a tensor by its op's output.
	for _, node := range nodes {
		data, _ := graph.Inputs(node)
		for i, input := range data {
			data[i] = b.tensor(input).name()
		}
	}
	for name, result := range b.body.Function.GetRet() {
		b.body.Function.Ret[name] = b.tensor(result).name()
	}
}
