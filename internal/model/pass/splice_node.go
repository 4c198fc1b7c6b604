package pass

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// replace turns a node into an identity of the composition's results.
func (c *composition) replace(node *graph.Node) {
	x := node.Expand(node.Name()+"/opbridge/", c.Inputs)
	if x.Gate != nil {
		annotate(x.Gate, node)
	}
	added := make(map[*compose.Node]*graph.Node, len(c.Nodes))
	values := func(refs []compose.Ref) (values []*graph.Value) {
		for _, ref := range refs {
			if ref.Node == nil {
				values = append(values, x.Inputs[ref.Index])
			} else {
				values = append(values, added[ref.Node].Output(ref.Index))
			}
		}
		return values
	}
	for i, inner := range c.Nodes {
		spec := graph.Spec{Name: inner.Name, Op: inner.Op, Attrs: c.emitted[i].GetAttr(), Inputs: values(inner.Inputs), Device: inner.Device}
		if inner.After != nil {
			spec.After = []*graph.Node{added[inner.After]}
		}
		added[inner] = x.Add(spec)
		// The message of a check is a string, which can live only on the host, so it must not
		// take the node's device or annotations.
		if spec.Attrs["dtype"].GetType() == tfpb.DataType_DT_STRING {
			added[inner].SetDevice(inner.Device)
		} else {
			annotate(added[inner], node)
		}
	}
	var types []tfpb.DataType
	for _, output := range c.Outputs {
		types = append(types, output.Type)
	}
	var effects []*graph.Node
	if len(c.Outputs) == 0 {
		effects = append(effects, added[c.Nodes[len(c.Nodes)-1]])
	}
	x.Finish(values(c.Outputs), types, effects...)
}

// nodeOnly lists the annotations that describe one node, not the work that it does.
var nodeOnly = []string{"_output_shapes", "_gradient_op_type", "_kernel"}

// annotate copies to inner the annotations of old, the node whose work it does.
func annotate(inner, old *graph.Node) {
	for name, value := range old.Attrs() {
		if strings.HasPrefix(name, "_") && !slices.Contains(nodeOnly, name) && inner.Attr(name) == nil {
			inner.SetAttr(name, value)
		}
	}
}
