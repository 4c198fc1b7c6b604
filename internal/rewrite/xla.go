package rewrite

import (
	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// mustCompile is the attribute that jit_compile puts on a function and on its calls.
const mustCompile = "_XlaMustCompile"

// Compiled returns the functions that XLA must compile: those marked so, or
// called so, and all that they call.
func Compiled(graph *tfpb.GraphDef) map[*tfpb.FunctionDef]bool {
	functions := modelfile.Functions(graph)
	var queue []string
	for name, function := range functions {
		if function.GetAttr()[mustCompile].GetB() {
			queue = append(queue, name)
		}
	}
	for _, node := range modelfile.Nodes(graph) {
		if node.GetAttr()[mustCompile].GetB() {
			queue = append(queue, modelfile.Callees(node)...)
		}
	}
	compiled := map[*tfpb.FunctionDef]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if function := functions[queue[0]]; function != nil && !compiled[function] {
			compiled[function] = true
			for _, node := range function.GetNodeDef() {
				queue = append(queue, modelfile.Callees(node)...)
			}
		}
	}
	return compiled
}

// Uncompile makes the functions under jit_compile ordinary ones, and reports whether there were any.
func Uncompile(graph *tfpb.GraphDef) bool {
	if len(Compiled(graph)) == 0 {
		return false
	}
	for _, function := range graph.GetLibrary().GetFunction() {
		delete(function.GetAttr(), mustCompile)
	}
	for _, node := range modelfile.Nodes(graph) {
		delete(node.GetAttr(), mustCompile)
	}
	return true
}
