package modelfile

import (
	"iter"

	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Nodes yields every node of a graph with the function that it is in, or nil.
func Nodes(graph *tfpb.GraphDef) iter.Seq2[*tfpb.FunctionDef, *tfpb.NodeDef] {
	return func(yield func(*tfpb.FunctionDef, *tfpb.NodeDef) bool) {
		for _, node := range graph.GetNode() {
			if !yield(nil, node) {
				return
			}
		}
		for _, function := range graph.GetLibrary().GetFunction() {
			for _, node := range function.GetNodeDef() {
				if !yield(function, node) {
					return
				}
			}
		}
	}
}

// Functions returns a graph's functions by name.
func Functions(graph *tfpb.GraphDef) map[string]*tfpb.FunctionDef {
	functions := map[string]*tfpb.FunctionDef{}
	for _, function := range graph.GetLibrary().GetFunction() {
		functions[function.GetSignature().GetName()] = function
	}
	return functions
}

// Ops counts the nodes of each op in a graph and its functions. A call to a function is no op.
func Ops(graph *tfpb.GraphDef) map[string]int {
	functions, counts := Functions(graph), map[string]int{}
	for _, node := range Nodes(graph) {
		if functions[node.GetOp()] == nil {
			counts[node.GetOp()]++
		}
	}
	return counts
}

// Callees returns the names that may be functions which a node calls: its op, and those in its attributes.
func Callees(node *tfpb.NodeDef) []string {
	names := []string{node.GetOp()}
	for _, attr := range node.GetAttr() {
		if attr.GetFunc() != nil {
			names = append(names, attr.GetFunc().GetName())
		}
		for _, function := range attr.GetList().GetFunc() {
			names = append(names, function.GetName())
		}
	}
	return names
}
