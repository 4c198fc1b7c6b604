package pass

import "github.com/opbridge-go/opbridge/internal/model/graph"

// uncompile makes the functions under jit_compile ordinary ones.
func uncompile(r *run) error {
	for _, body := range r.graph.Bodies {
		delete(body.Function.GetAttr(), graph.MustCompile)
	}
	for _, node := range r.graph.Defs() {
		delete(node.GetAttr(), graph.MustCompile)
	}
	return nil
}
