package pass

import "github.com/opbridge-go/opbridge/internal/model/graph"

// uncompile makes the functions under jit_compile ordinary ones.
func uncompile(r *run) error {
	for _, body := range r.graph.Bodies {
		delete(body.Function.GetAttr(), graph.MustCompile)
	}
	for node := range r.graph.Nodes() {
		node.SetAttr(graph.MustCompile, nil)
	}
	return nil
}
