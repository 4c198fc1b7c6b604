// Package compose holds an op's composition: a small graph of stock ops, tied to
// no model. The fallback runs it and conversion splices it in, both through Emit.
package compose

import "github.com/opbridge-go/opbridge/internal/tfpb"

// Graph is a composition, or the condition or body of one of its loops.
type Graph struct {
	Inputs  []tfpb.DataType
	Nodes   []*Node
	Outputs []Ref
}

// Node is one stock op. Its name is unique in the composition, loops included.
type Node struct {
	Name, Op string
	Inputs   []Ref
	// After, if set, is a check that must have passed before the node runs.
	After *Node
	Attrs map[string]*tfpb.AttrValue
	// Cond and Body are set on a loop.
	Cond, Body *Graph
	// Check is set on an assertion.
	Check *Check
}

// Ref is a tensor: output Index of Node or, if Node is nil, input Index of the graph.
type Ref struct {
	Node  *Node
	Index int
	// Port is the output as function bodies name it, such as "output:0".
	Port string
	Type tfpb.DataType
}
