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
	// Uses lists, in the graph's order, the kinds of node that it can reach.
	Uses []*Use
	// Signatures lists the ways to call it. Without any, all of its main body may be run.
	Signatures []string
	// Recorded holds the ops' definitions at the time of saving, if the model has them.
	Recorded map[string]*tfpb.OpDef
	// Compiled holds, by name, the functions that it can reach and that XLA must compile.
	Compiled map[string]*CompiledFunction
	// SavedBy and Producer are the versions of TensorFlow and of its graphs at that time.
	SavedBy  string
	Producer int32
}

// Use stands for the nodes that are alike in all that decides whether they can run.
type Use struct {
	// Node is the first of them, less its large attributes.
	Node *tfpb.NodeDef
	// Function is where that one is, or "". Compiled nodes share a use only within one function.
	Function string
	// Compiled says that XLA runs them, and not their kernel.
	Compiled bool
	// ReadsWholeList says that an input stands for any number of tensors, so that their count is unknown.
	ReadsWholeList bool
	// Constant says that they are compiled, and read only what TensorFlow can work out beforehand.
	Constant bool
	// Module describes the program of an XlaCallModule. It is nil if that cannot be read.
	Module *xlamodule.Module
	// Damage is what is wrong with a constant that they read, or nil.
	Damage error

	// Inferred says that loading the model infers their shapes, and Placed that it
	// also seeks their kernel and device. Both hold whether or not they ever run.
	Inferred, Placed bool
	// Runs holds the entries that run them. In a function, a node whose result
	// nobody reads runs only if its op is stateful: those entries are in RunsIfStateful.
	Runs, RunsIfStateful Entries
}

// Op returns the nodes' op.
func (u *Use) Op() string { return u.Node.GetOp() }

// Entry is a way into a graph: an index into Needs.Signatures, or Always.
type Entry int

// Always is what runs as the model loads, or anything in a graph without signatures.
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
