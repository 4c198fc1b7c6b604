package state

import (
	"maps"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// FixedTable is a table that the init op fills, and that cannot change afterwards.
type FixedTable struct {
	// Handle is the value of the main body that refers to it, and Maker the node that gives its types.
	Handle *graph.Value
	Maker  *graph.Node
}

// FixedTables returns the table that each node of op gets at the given input. The op must only read the table. A
// node is included only if it gets the same fixed table at every call, and never runs before the init op has ended.
func FixedTables(g *graph.Graph, op string, input int) map[*graph.Node]FixedTable {
	f, everything := Follow(g), step{targets: g.Main().Nodes()}
	handleOf := func(in *frame, n *graph.Node, i int) handle { return f.handleAt(place{in, n.Input(i)}) }

	// A resource of kind Table keeps its first contents, even if something tries to set it again.
	filled, initialising := map[*graph.Value]*Resource{}, step{targets: []*graph.Node{InitOp(g)}}
	certain := f.certain(initialising)
	for _, a := range f.accesses(initialising) {
		if a.Resource.Kind == Table && a.Action == Set && certain[a.site()] {
			filled[handleOf(a.in, a.node, 0).inMain] = a.Resource
		}
	}
	doubtful := map[*Resource]bool{}
	for _, a := range f.accesses(everything) {
		doubtful[a.Resource] = doubtful[a.Resource] || a.Action == Unknown && a.node.Op() != op
	}

	tables, refused := map[*graph.Node]FixedTable{}, map[*graph.Node]bool{}
	f.visit(everything, func(in *frame, n *graph.Node) {
		if n.Op() != op {
			return
		}
		h := handleOf(in, n, input)
		earlier, seen := tables[n]
		tables[n] = FixedTable{h.inMain, h.maker}
		if h.inMain == nil || h.inMain.IsFed() || filled[h.inMain] == nil || doubtful[h.resource] || seen && earlier != tables[n] {
			refused[n] = true
		}
	})
	f.visit(step{targets: []*graph.Node{RestoreOp(g), InitOp(g)}}, func(_ *frame, n *graph.Node) { refused[n] = true })
	maps.DeleteFunc(tables, func(n *graph.Node, _ FixedTable) bool { return refused[n] || !f.Complete() })
	return tables
}
