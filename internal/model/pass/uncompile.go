package pass

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// uncompile makes functions under jit_compile ordinary ones. The mark is on a function, and on its calls.
func uncompile(r *run) error {
	isKept := func(body *graph.Body) bool {
		_, found := slices.BinarySearch(r.KeepCompiled, body.Name())
		return found
	}
	for _, body := range r.graph.Bodies {
		if !isKept(body) {
			delete(body.Function.GetAttr(), graph.MustCompile)
		}
		for _, node := range body.Nodes() {
			if node.Attr(graph.MustCompile) != nil && !slices.ContainsFunc(node.Callees(), isKept) {
				node.SetAttr(graph.MustCompile, nil)
			}
		}
	}
	return nil
}
