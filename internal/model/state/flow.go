// Package state says what a model does with its variables, tables and other resources: which of them the
// checkpoint restores, and which nothing sets. It follows their handles through calls, branches and loops.
package state

import (
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
)

// Flow follows handles through a graph. It is valid until the graph is edited.
//
// It examines a function once for each call, as TensorFlow does when it inlines. A
// small file can describe a huge number of calls, so the work is limited to a multiple
// of the graph's size. Complete tells whether it stayed within that.
type Flow struct {
	graph   *graph.Graph
	main    *frame
	frames  map[callSite]*frame
	byName  map[resourceName]*Resource
	byMaker map[*graph.Node]*Resource
	// work is the number of steps left.
	work int
}

// The limit on the work. A real model takes about three steps for each node that a signature runs.
const (
	workPerNode = 64
	workAtLeast = 1 << 16
)

// Follow starts to follow the handles of a graph.
func Follow(g *graph.Graph) *Flow {
	f := &Flow{
		graph: g, main: &frame{body: g.Main(), always: true}, work: workAtLeast,
		frames: map[callSite]*frame{}, byName: map[resourceName]*Resource{}, byMaker: map[*graph.Node]*Resource{},
	}
	for _, body := range g.Bodies {
		f.work += workPerNode * len(body.Defs())
	}
	return f
}

// Complete reports whether the work has stayed within its limit. If not, the answers may lack some accesses.
func (f *Flow) Complete() bool { return f.work >= 0 }

// spend charges steps to the limit on work, and reports whether it allows them.
func (f *Flow) spend(steps int) bool {
	f.work -= steps
	return f.Complete()
}

// These signatures name ops for the loader and the trainer to run, not ways to call the model.
const (
	InitSignature  = "__saved_model_init_op"
	TrainSignature = "__saved_model_train_op"
)

// InitCollections are where the loader looks for the init op if there is no InitSignature, in order.
var InitCollections = []string{"saved_model_main_op", "legacy_init_op"}

// Signatures returns the keys of the ways to call a model, in order.
func Signatures(g *graph.Graph) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.Meta.GetSignatureDef())), func(key string) bool {
		return key == InitSignature || key == TrainSignature
	})
}

// RestoreOp returns the node that the loader runs to read the checkpoint, or nil.
func RestoreOp(g *graph.Graph) *graph.Node {
	return g.Main().Node(g.Meta.GetSaverDef().GetRestoreOpName())
}

// InitOp returns the node that the loader runs after the restore, or nil.
func InitOp(g *graph.Graph) *graph.Node {
	if def, ok := g.Meta.GetSignatureDef()[InitSignature]; ok {
		return g.Main().Node(def.GetOutputs()[InitSignature].GetName())
	}
	for _, key := range InitCollections {
		if names := g.Meta.GetCollectionDef()[key].GetNodeList().GetValue(); len(names) > 0 {
			return g.Main().Node(names[0])
		}
	}
	return nil
}

// step is one call of a session.
type step struct {
	feeds   map[*graph.Value]bool
	fetches []*graph.Value
	targets []*graph.Node
}

func (f *Flow) stepOf(key string) step {
	main, def, s := f.graph.Main(), f.graph.Meta.GetSignatureDef()[key], step{feeds: map[*graph.Value]bool{}}
	for _, name := range graph.TensorNames(def.GetInputs()) {
		s.feeds[main.Value(name)] = true
	}
	for _, name := range slices.Sorted(slices.Values(graph.TensorNames(def.GetOutputs()))) {
		if v := main.Value(name); v != nil {
			s.fetches = append(s.fetches, v)
		}
	}
	// Charge for every node, since finding the targets may scan them all.
	if len(def.GetOutputs()) == 0 && f.spend(len(main.Defs())) {
		for _, name := range signature.Targets(f.graph, key) {
			s.targets = append(s.targets, main.Node(name))
		}
	}
	return s
}

// Signature returns what a call of a signature may do with resources.
func (f *Flow) Signature(key string) []Access { return f.accesses(f.stepOf(key)) }

// Run returns what running a node of the main body, which may be nil, may do with resources.
func (f *Flow) Run(target *graph.Node) []Access {
	return f.accesses(step{targets: []*graph.Node{target}})
}

// Needs returns the nodes of the main body that must run for target, including target.
func (f *Flow) Needs(target *graph.Node) []*graph.Node {
	return f.upstream(step{targets: []*graph.Node{target}})
}

// upstream returns the nodes of the main body that a step may run.
func (f *Flow) upstream(s step) (nodes []*graph.Node) {
	seen := map[*graph.Node]bool{}
	add := func(n *graph.Node) {
		if f.spend(1) && n.Exists() && !seen[n] {
			seen[n], nodes = true, append(nodes, n)
		}
	}
	addValues := func(values []*graph.Value) {
		for _, v := range values {
			// A caller need not feed an input that has a default.
			if !s.feeds[v] || v.Node().Op() == "PlaceholderWithDefault" {
				add(v.Node())
			}
		}
	}
	addValues(s.fetches)
	for _, n := range s.targets {
		add(n)
	}
	for i := 0; i < len(nodes); i++ {
		addValues(nodes[i].Inputs())
		for _, n := range nodes[i].Controls() {
			add(n)
		}
	}
	return nodes
}

// visit calls a function for each node that a step may run, in the main body and in every call from there.
func (f *Flow) visit(s step, each func(*frame, *graph.Node)) {
	for queue := []*frame{f.main}; len(queue) > 0; queue = queue[1:] {
		in := queue[0]
		var nodes []*graph.Node
		if in == f.main {
			nodes = f.upstream(s)
		} else {
			nodes = in.body.Nodes()
		}
		for _, n := range nodes {
			if !f.spend(1 + len(n.Inputs())) {
				return
			}
			each(in, n)
			for _, callee := range f.calleesOf(n) {
				queue = append(queue, f.enter(in, n, callee))
			}
		}
	}
}
