// Package graph is the one representation of a model's graph. Every analysis and every pass works on it.
//
// A Graph has bodies: the main one, and one for each function. A Body has nodes. A Node reads
// values, and may wait for other nodes. A Value is an output of a node, and knows its uses.
//
//	scaled := body.Add(graph.Spec{Name: "scaled", Op: "Mul", Attrs: attrs, Inputs: []*graph.Value{x, gain}})
//	old.Output(0).ReplaceUses(scaled.Output(0))
//	old.Remove()
//	g.Commit()
//
// Only link.go reads the strings by which a NodeDef names its inputs, and only commit.go writes them.
// Any graph can be represented, whatever its ops and however damaged: Verify says what is wrong with one.
package graph

import (
	"iter"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Graph is a meta graph, open for reading and editing. It is not safe for concurrent use.
type Graph struct {
	// Meta has the edits as of the last Commit. Change its nodes and functions only through the Graph.
	Meta *tfpb.MetaGraphDef
	// Bodies holds the main body, then the functions.
	Bodies []*Body

	functions   map[string]*Body
	definitions definitions
	// variables holds the shapes that ProveVariable was given.
	variables map[*Node][]int64
	// captured holds, by function, the tensors that the object graph names. It is nil until it is needed.
	captured map[string][]string
	// callers and proved are caches, which every edit clears.
	callers map[*Body][]*Node
	proved  map[subject]fact
	// symbols numbers the axes whose sizes vary.
	symbols map[axisOf]int32
}

// New returns a Graph that edits meta in place. A body's edges are linked when they are first needed.
func New(meta *tfpb.MetaGraphDef) *Graph {
	if meta.GraphDef == nil {
		meta.GraphDef = &tfpb.GraphDef{}
	}
	functions := meta.GetGraphDef().GetLibrary().GetFunction()
	g := &Graph{Meta: meta, functions: make(map[string]*Body, len(functions))}
	g.Bodies = append(make([]*Body, 0, 1+len(functions)), &Body{graph: g, defs: &meta.GraphDef.Node})
	for _, function := range functions {
		g.index(function)
	}
	return g
}

func (g *Graph) index(function *tfpb.FunctionDef) {
	body := &Body{Function: function, ID: len(g.Bodies), graph: g, defs: &function.NodeDef}
	g.Bodies, g.functions[body.Name()] = append(g.Bodies, body), body
}

// edited clears the caches that an edit makes stale.
func (g *Graph) edited() { g.callers, g.proved = nil, nil }

// Main returns the body of the main graph.
func (g *Graph) Main() *Body { return g.Bodies[0] }

// Function returns a function by name, or nil.
func (g *Graph) Function(name string) *Body { return g.functions[name] }

// AddFunctions puts functions ahead of the others, which may call them.
func (g *Graph) AddFunctions(functions ...*tfpb.FunctionDef) {
	if len(functions) == 0 {
		return
	}
	def := g.Meta.GetGraphDef()
	if def.Library == nil {
		def.Library = &tfpb.FunctionDefLibrary{}
	}
	def.Library.Function = slices.Concat(functions, def.Library.Function)
	for _, function := range functions {
		g.index(function)
	}
	g.edited()
}

// Nodes yields every node of every body. The loop may edit the graph.
func (g *Graph) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, body := range g.Bodies {
			for _, node := range body.Nodes() {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// Defs yields every node as it is saved, with its body. Unlike Nodes, it links no edges.
func (g *Graph) Defs() iter.Seq2[*Body, *tfpb.NodeDef] {
	return func(yield func(*Body, *tfpb.NodeDef) bool) {
		for _, body := range g.Bodies {
			for _, node := range body.Defs() {
				if !yield(body, node) {
					return
				}
			}
		}
	}
}

// Ops counts the nodes of each op, leaving out the nodes whose op is one of the graph's functions.
func (g *Graph) Ops() map[string]int {
	counts := map[string]int{}
	for _, node := range g.Defs() {
		counts[node.GetOp()]++
	}
	maps.DeleteFunc(counts, func(op string, _ int) bool { return g.functions[op] != nil })
	return counts
}

// Callees returns the functions that a node names: as its op, or in its attributes. They are in the order of Bodies.
func (g *Graph) Callees(node *tfpb.NodeDef) (callees []*Body) {
	add := func(name string) {
		if function := g.functions[name]; function != nil {
			callees = append(callees, function)
		}
	}
	add(node.GetOp())
	for _, attr := range node.GetAttr() {
		if attr.GetFunc() != nil {
			add(attr.GetFunc().GetName())
		}
		for _, function := range attr.GetList().GetFunc() {
			add(function.GetName())
		}
	}
	slices.SortFunc(callees, func(a, b *Body) int { return a.ID - b.ID })
	return callees
}

// IsPlainCall reports whether a node does nothing but call a function on its inputs.
func (g *Graph) IsPlainCall(node *tfpb.NodeDef) bool {
	op := node.GetOp()
	return op == "StatefulPartitionedCall" || op == "PartitionedCall" || g.functions[op] != nil
}

// Recorded returns the definitions that the model gives for its ops, by name.
func (g *Graph) Recorded() map[string]*tfpb.OpDef {
	recorded := map[string]*tfpb.OpDef{}
	for _, def := range g.Meta.GetMetaInfoDef().GetStrippedOpList().GetOp() {
		recorded[def.GetName()] = def
	}
	return recorded
}
