package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Body is the main graph's nodes, or a function's.
type Body struct {
	// Function is nil for the main body.
	Function *tfpb.FunctionDef
	// ID is the body's index in Graph.Bodies.
	ID int

	graph *Graph
	defs  *[]*tfpb.NodeDef
	// links is nil until linked is called.
	links *links
	// changed says that there are edits to commit.
	changed bool
}

// links is a body's nodes and edges.
type links struct {
	// nodes holds, by ID, every node that the body has had, and the stand-ins for arguments and missing nodes.
	nodes  []*Node
	byName map[string]*Node
	// suffixes holds, by base name, the last suffix that FreshName gave out.
	suffixes map[string]int

	args           []*Value
	results        []result
	controlResults []controlResult
	// mentions is nil until mentioned is called.
	mentions *mentions

	hasLoops, hasBranches bool
}

// result is an output of a function. Its value is nil if the function does not bind it.
type result struct {
	name  string
	value *Value
}

type controlResult struct {
	name string
	node *Node
}

// Graph returns the graph that the body is part of.
func (b *Body) Graph() *Graph { return b.graph }

// Name returns the function's name, or "".
func (b *Body) Name() string { return b.Function.GetSignature().GetName() }

// Nodes returns the nodes that are there now, oldest first, in a slice that later edits leave alone.
func (b *Body) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(b.linked().nodes), func(n *Node) bool { return n.state != present })
}

// IDs returns a number above the ID of every node, arguments included.
func (b *Body) IDs() int { return len(b.linked().nodes) }

// Defs returns the body's NodeDefs, after committing any edits. It is cheaper than Nodes, which builds the edges.
func (b *Body) Defs() []*tfpb.NodeDef {
	b.commit()
	return *b.defs
}

// Node returns the node with the given name, or nil. A tensor's name, such as "node:1", finds its node too.
func (b *Body) Node(name string) *Node {
	name, _ = parseInput(name)
	if n := b.linked().byName[name]; n.Exists() {
		return n
	}
	return nil
}

// Value returns the tensor with the given name, such as "node:0" in a signature, or nil.
func (b *Body) Value(name string) *Value {
	if n := b.Node(name); n != nil {
		_, at := parseInput(name)
		return n.valueAt(at)
	}
	return nil
}

// Args returns a function's arguments.
func (b *Body) Args() []*Value { return slices.Clone(b.linked().args) }

// Results returns a function's results, in the order of its signature. One that it does not bind is nil.
func (b *Body) Results() []*Value {
	values := make([]*Value, len(b.linked().results))
	for i, r := range b.links.results {
		values[i] = r.value
	}
	return values
}

// ControlResults returns the nodes that a call of the function must run, though no result may need them.
func (b *Body) ControlResults() []*Node {
	nodes := make([]*Node, len(b.linked().controlResults))
	for i, r := range b.links.controlResults {
		nodes[i] = r.node
	}
	return nodes
}

// HasLoops reports whether the body has TensorFlow 1 loops, which are built of Enter and Exit nodes.
// Inside one, every node, even a constant, must read or wait for a node of the same iteration.
func (b *Body) HasLoops() bool { return b.linked().hasLoops }

// HasFlow reports whether the body has TensorFlow 1 control flow: loops, or branches built of Switch nodes.
func (b *Body) HasFlow() bool { return b.linked().hasLoops || b.links.hasBranches }

// Upstream reports, by node ID, which nodes must run in order to run roots. The values in given count as fed.
func (b *Body) Upstream(roots []*Node, given map[*Value]bool) []bool {
	needed := make([]bool, b.IDs())
	var unvisited []*Node
	need := func(n *Node) {
		if n != nil && !needed[n.id] {
			needed[n.id], unvisited = true, append(unvisited, n)
		}
	}
	for _, root := range roots {
		need(root)
	}
	for len(unvisited) > 0 {
		n := unvisited[len(unvisited)-1]
		unvisited = unvisited[:len(unvisited)-1]
		for _, input := range n.inputs {
			if !given[input] {
				need(input.node)
			}
		}
		for _, before := range n.controls {
			need(before)
		}
	}
	return needed
}
