package pass

import (
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// separateOutputs adds the nodes by which a call can fetch some outputs without computing the others.
func separateOutputs(r *run) error {
	main := r.graph.Main()
	for _, output := range signature.SharedOutputs(r.graph) {
		if name := signature.Alone(output.TensorName()); main.Node(name) == nil {
			attrs := map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(output.Type())}
			main.Add(graph.Spec{Name: name, Op: "Identity", Attrs: attrs, Inputs: []*graph.Value{output}})
		}
	}
	return nil
}
