package match

import (
	"fmt"
	"maps"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// guardPrefix starts the names of a guard's two functions. They are marked by name
// because Python refuses to load a function that has an unknown attribute.
const guardPrefix = "opbridge_guard_"

// IsGuarded reports whether a body is a branch of a guard. Fusing the old nodes in one would only guard them again.
func IsGuarded(body *graph.Body) bool { return strings.HasPrefix(body.Name(), guardPrefix) }

// A guard is a StatelessIf that runs a replacement where a match's assumptions hold, and copies of the old nodes
// elsewhere. It does not ask to be lowered to Switch and Merge, which would slow every node of the graph.
type guard struct {
	*Match
	with *New
	// given holds the tensors that either branch reads.
	given []*graph.Value
	types []tfpb.DataType
}

// newGuard returns a guard for replacing the nodes in old. It returns nil if the type of a tensor that they read is unknown.
func newGuard(m *Match, with *New, old map[*graph.Node]bool) *guard {
	g := &guard{Match: m, with: with}
	seen := map[*graph.Value]bool{}
	for pending := append(with.reads(), m.Root.Node().Inputs()...); len(pending) > 0; pending = pending[1:] {
		switch v := pending[0]; {
		case seen[v]:
		case old[v.Node()]:
			seen[v], pending = true, append(pending, v.Node().Inputs()...)
		case typeOf(v) == tfpb.DataType_DT_INVALID:
			return nil
		default:
			seen[v], g.given, g.types = true, append(g.given, v), append(g.types, typeOf(v))
		}
	}
	return g
}

// build adds the two branch functions to the graph, and returns the StatelessIf to add.
func (g *guard) build() *New {
	holds := g.assumed[0].test
	for _, a := range g.assumed[1:] {
		holds = &New{Op: "LogicalAnd", Inputs: []Input{holds, a.test}}
	}
	fused, args := g.addFunction("fused")
	fused.AddResult("y", (&emitter{body: fused, args: args}).add(g.with))
	stock, args := g.addFunction("stock")
	stock.AddResult("y", copyInto(stock, g.Root.value, args))

	node := &New{Op: "StatelessIf", Inputs: []Input{holds}, Attrs: map[string]*tfpb.AttrValue{
		"Tcond": tfpb.TypeAttr(tfpb.DataType_DT_BOOL), "Tin": tfpb.TypesAttr(g.types), "Tout": tfpb.TypesAttr([]tfpb.DataType{g.Root.dtype()}),
		"then_branch": tfpb.FuncAttr(fused.Name()), "else_branch": tfpb.FuncAttr(stock.Name()),
	}}
	for _, v := range g.given {
		node.Inputs = append(node.Inputs, g.Root.body.tensor(v))
	}
	return node
}

// addFunction adds an empty branch function. It returns the function, and its argument for each tensor in g.given.
func (g *guard) addFunction(kind string) (*graph.Body, map[*graph.Value]*graph.Value) {
	whole := g.Root.body.body.Graph()
	name := fmt.Sprint(guardPrefix, kind, "_", len(whole.Bodies))
	for whole.Function(name) != nil {
		name += "_"
	}
	whole.AddFunctions(&tfpb.FunctionDef{Signature: &tfpb.OpDef{Name: name}})
	function, args := whole.Function(name), map[*graph.Value]*graph.Value{}
	for i, v := range g.given {
		args[v] = function.AddArg(fmt.Sprint("input", i), g.types[i])
	}
	return function, args
}

// copyInto copies the nodes that compute v into function, as far back as the values in known, and returns
// v's copy. It drops annotations, since the copies run exactly when the recorded shapes are wrong.
func copyInto(function *graph.Body, v *graph.Value, known map[*graph.Value]*graph.Value) *graph.Value {
	if known[v] != nil {
		return known[v]
	}
	node := v.Node()
	spec := graph.Spec{Op: node.Op(), Attrs: maps.Clone(node.Attrs())}
	maps.DeleteFunc(spec.Attrs, func(name string, _ *tfpb.AttrValue) bool { return strings.HasPrefix(name, "_") })
	for _, input := range node.Inputs() {
		spec.Inputs = append(spec.Inputs, copyInto(function, input, known))
	}
	known[v] = function.Add(spec).Output(max(v.Index(), 0))
	return known[v]
}
