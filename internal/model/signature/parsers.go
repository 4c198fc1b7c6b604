package signature

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// route says what happens to a tensor of strings on its way to a node. Greater values preserve less of the tensor.
type route int

const (
	unchanged route = iota + 1
	// rearranged keeps every string, in another shape or one at a time.
	rearranged
	// partial may leave strings out, or depends on a branch.
	partial
)

// carriers holds the ops that pass strings from their inputs to their outputs, each with its route.
var carriers = func() map[string]route {
	routes := map[string]route{}
	for r, ops := range map[route]string{
		unchanged: "Identity IdentityN Cast DeepCopy EnsureShape PlaceholderWithDefault PreventGradient Print Snapshot StopGradient",
		rearranged: "BroadcastTo Concat ConcatV2 Enter ExpandDims Merge Pack Reshape ReverseV2 Squeeze Tile Transpose " +
			"TensorArrayReadV3 TensorArrayScatterV3 TensorListFromTensor TensorListGetItem",
		partial: "Gather GatherNd GatherV2 Select SelectV2 Slice Split SplitV StridedSlice Switch Unpack",
	} {
		for op := range strings.FieldsSeq(ops) {
			routes[op] = r
		}
	}
	return routes
}()

// maxCallDepth keeps a long chain of functions from using up the stack.
const maxCallDepth = 1000

// reach holds the parsers and function results that a value flows to, each with the best route there.
type reach struct {
	parsers map[*graph.Node]route
	// results holds the results of the value's function, by index.
	results map[int]route
}

// tracer follows strings to the nodes that parse them.
type tracer struct {
	// args caches the reach of function arguments.
	args map[*graph.Value]reach
	// needed caches, for each function, which of its nodes a call runs.
	needed map[*graph.Body][]bool
	depth  int
}

// walk is the tracing of one value through its body.
type walk struct {
	*tracer
	reach
	needed  []bool
	pending []step
	seen    map[graph.Use]route
}

type step struct {
	use   graph.Use
	route route
}

// follow returns the reach of a value, through the nodes of its body that are needed.
func (t *tracer) follow(v *graph.Value, needed []bool) reach {
	w := walk{tracer: t, reach: reach{map[*graph.Node]route{}, map[int]route{}}, needed: needed, seen: map[graph.Use]route{}}
	w.add(v.Uses(), unchanged)
	for len(w.pending) > 0 {
		next := w.pending[0]
		w.pending = w.pending[1:]
		w.visit(next.use.Node, next.use.Index, next.route)
	}
	return w.reach
}

func (w *walk) add(uses []graph.Use, r route) {
	for _, use := range uses {
		switch {
		case use.Kind == graph.Returned:
			improve(w.results, use.Index, r)
		case use.Kind == graph.Read && w.needed[use.Node.ID()] && improve(w.seen, use, r):
			w.pending = append(w.pending, step{use, r})
		}
	}
}

// improve notes a route, unless one as good is known.
func improve[K comparable](routes map[K]route, key K, r route) bool {
	if known, ok := routes[key]; ok && known <= r {
		return false
	}
	routes[key] = r
	return true
}

// visit goes on from a node that has the strings as one of its inputs.
func (w *walk) visit(n *graph.Node, input int, r route) {
	switch op := strings.TrimPrefix(n.Op(), "Stateless"); {
	case parserOps[op] != nil && input == 0:
		improve(w.parsers, n, r)
	case op == "IdentityN":
		w.add(n.Output(input).Uses(), r)
	case carriers[op] != 0:
		w.add(n.Uses(), max(r, carriers[op]))
	case op == "If" || op == "Case":
		w.enter(n, input-1, partial)
	case op == "While" || op == "BatchFunction" || n.IsPlainCall():
		w.enter(n, input, r)
	}
}

// enter follows the strings into the functions of a node, and out again.
func (w *walk) enter(call *graph.Node, arg int, r route) {
	for _, function := range call.Callees() {
		inner := w.ofArgument(function, arg)
		for parser, within := range inner.parsers {
			improve(w.parsers, parser, max(r, within))
		}
		for i, within := range inner.results {
			w.add(call.Output(i).Uses(), max(r, within))
		}
	}
}

func (t *tracer) ofArgument(function *graph.Body, i int) reach {
	args := function.Args()
	if i < 0 || i >= len(args) || t.depth >= maxCallDepth {
		return reach{}
	}
	if _, known := t.args[args[i]]; !known {
		t.args[args[i]] = reach{} // ends a recursion
		t.depth++
		t.args[args[i]] = t.follow(args[i], t.neededIn(function))
		t.depth--
	}
	return t.args[args[i]]
}

func (t *tracer) neededIn(function *graph.Body) []bool {
	if t.needed[function] == nil {
		roots := slices.Clone(function.ControlResults())
		for _, result := range function.Results() {
			roots = append(roots, result.Node())
		}
		t.needed[function] = function.Upstream(roots, nil)
	}
	return t.needed[function]
}
