// Package needs surveys a graph: which nodes TensorFlow will load, place and run,
// and for which signatures. It needs no runtime, and its result does not hold the graph.
package needs

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
)

// Needs is what one graph asks of a runtime.
type Needs struct {
	// Ops counts the nodes of each op, in every function.
	Ops map[string]int
	// Uses lists the kinds of node that loading or running the graph can reach, in the graph's order.
	Uses []*Use
	// Signatures lists the graph's signature keys. If there are none, any node of the main body may be run.
	Signatures []string
	// Recorded holds the ops' definitions at the time of saving, if the model has them.
	Recorded map[string]*tfpb.OpDef
	// Compiled holds, by name, the reachable functions that XLA must compile.
	Compiled map[string]*CompiledFunction
	// SavedBy is the version of TensorFlow that saved the graph, and Producer is its GraphDef version.
	SavedBy  string
	Producer int32
}

// Use stands for a group of nodes that agree in everything which decides whether they can run.
type Use struct {
	// Node is the group's first node, without its large attributes.
	Node *tfpb.NodeDef
	// Function names the function that holds Node, or is "". Compiled nodes share a Use only within one function.
	Function string
	// Compiled says that XLA runs the nodes, so their op's kernel is not used.
	Compiled bool
	// ReadsWholeList says that an input stands for any number of tensors, so that their count is unknown.
	ReadsWholeList bool
	// Constant says that the nodes are in a compiled function but read only constants, so
	// TensorFlow folds them before XLA runs.
	Constant bool
	// Module describes the program of an XlaCallModule. It is nil if that cannot be read.
	Module *xlamodule.Module
	// Damage is what is wrong with a constant that they read, or nil.
	Damage error

	// Inferred says that loading the model infers the nodes' shapes. Placed says that loading
	// also looks up their kernel and device. Either can happen to nodes that never run.
	Inferred, Placed bool
	// Runs holds the entries that run them. In a function, a node whose result
	// nobody reads runs only if its op is stateful: those entries are in RunsIfStateful.
	Runs, RunsIfStateful Entries
}

// Op returns the nodes' op.
func (u *Use) Op() string { return u.Node.GetOp() }

// Entry is a way into a graph: an index into Needs.Signatures, or Always.
type Entry int

// Always is the entry for what runs as the model loads, and for everything in a graph without signatures.
const Always Entry = -1

// Entries is a set, in ascending order.
type Entries []Entry

// With returns the union of two sets.
func (e Entries) With(other Entries) Entries {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(e, other))))
}

func (e *Entries) add(entry Entry) {
	if len(*e) == 0 || (*e)[len(*e)-1] != entry {
		*e = append(*e, entry)
	}
}

// Of surveys what loading a graph and calling its signatures can reach.
func Of(g *graph.Graph) *Needs {
	s := newSurvey(g)
	s.markLoaded()
	for _, step := range entriesOf(g, s.Signatures) {
		s.markRun(step)
	}
	return s.Needs
}

// OfAll surveys every node, as if all were run.
func OfAll(g *graph.Graph) *Needs {
	s := newSurvey(g)
	for _, body := range g.Bodies {
		for _, use := range s.scan(body).uses {
			if use != nil {
				use.Runs.add(Always)
			}
		}
		s.markCompiledRun(body, Always)
	}
	return s.Needs
}
