package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// ProvedShape returns the shape that v has whenever a session computes it, whatever the caller feeds.
// A size that may vary is -1, and the shape is nil if the rank may. The proof comes from a constant, a variable
// given to ProveVariable, or an op that fails on any other shape. A fed tensor proves nothing.
func (v *Value) ProvedShape() []int64 {
	sizes, all := v.ProvedSizes()
	if !all {
		return nil
	}
	shape, _ := Numbers(sizes)
	return shape
}

// ProvedSizes returns the sizes of the trailing axes that v is proved to have, and whether those are all its axes.
func (v *Value) ProvedSizes() (sizes []Size, all bool) {
	f := prover{graph: v.node.body.graph}.of(v)
	return slices.Clone(f.sizes), f.ranked
}

// ProvedInts returns the elements of an integer scalar or short vector, or nil if not even their number is proved.
func (v *Value) ProvedInts() []Size { return slices.Clone(prover{graph: v.node.body.graph}.ints(v)) }

// RecordedInts is like ProvedInts, but assumes that every tensor has its RecordedShape.
// Where one does not, the result may be wrong.
func (v *Value) RecordedInts() []Size {
	return slices.Clone(prover{graph: v.node.body.graph, recorded: true}.ints(v))
}

// ProveVariable declares the shape of the variable of a VarHandleOp or VariableV2 node. The caller must have
// read the shape from the checkpoint, and must know that no assignment changes it, which TensorFlow would allow.
func (g *Graph) ProveVariable(handle *Node, shape []int64) {
	if g.variables == nil {
		g.variables = map[*Node][]int64{}
	}
	g.variables[handle] = append([]int64{}, shape...)
	g.edited()
}

// KeepingProofs runs edit without clearing the cache of proved shapes. The edit must not change what any
// remaining value computes. Keeping the cache lets a pass alternate between proving and editing in linear time.
func (g *Graph) KeepingProofs(edit func()) {
	proved, callers, bodies := g.proved, g.callers, len(g.Bodies)
	edit()
	g.proved = proved
	if len(g.Bodies) == bodies {
		g.callers = callers
	}
}

// fact is what is proved of a tensor. The zero value says that nothing is.
type fact struct {
	// sizes holds the sizes of the trailing axes. ranked says that the tensor has no other axes.
	sizes  []Size
	ranked bool
	// like is a tensor of the same shape. Axes not in sizes take their symbols from it, so that they compare equal to its axes.
	like *Value
	// ints holds the elements of an integer scalar or vector, or is nil.
	ints []Size
}

func ranked(sizes ...Size) fact { return fact{sizes: sizes, ranked: true} }

// shaped returns the fact of a shape, which is nil if the rank is unknown.
func shaped(shape []int64) fact { return fact{sizes: fixedSizes(shape), ranked: shape != nil} }

// subject is what a fact is about: a value or, if variable is set, the variable whose handle the value is.
type subject struct {
	value              *Value
	variable, recorded bool
}

// axisOf is an axis of a tensor, counted from 1 for the last.
type axisOf struct {
	value   *Value
	fromEnd int
}

// prover is one level of a recursive proof. The graph caches the results until it is edited.
type prover struct {
	graph *Graph
	depth int
	// recorded makes the proof trust recorded shapes.
	recorded bool
}

func (p prover) of(v *Value) fact { return p.prove(subject{value: v, recorded: p.recorded}) }

// shape returns what is proved of v's shape, without its elements.
func (p prover) shape(v *Value) fact {
	f := p.of(v)
	f.ints = nil
	return f
}

// last returns the sizes of v's last count axes. Use it only for an op that fails if v has fewer.
func (p prover) last(v *Value, count int) []Size {
	f, sizes := p.of(v), unknowns(count)
	for i := 1; i <= count; i++ {
		if i <= len(f.sizes) {
			sizes[count-i] = f.sizes[len(f.sizes)-i]
		} else if f.like != nil {
			sizes[count-i] = p.symbol(axisOf{f.like, i})
		}
	}
	return sizes
}

// atLeast returns what is proved of v's shape, given that v has at least rank axes. Use it only for an op that fails otherwise.
func (p prover) atLeast(v *Value, rank int) fact {
	f := p.of(v)
	return fact{sizes: p.last(v, max(rank, len(f.sizes))), ranked: f.ranked}
}

func (p prover) symbol(axis axisOf) Size {
	g := p.graph
	if g.symbols == nil {
		g.symbols = map[axisOf]int32{}
	}
	if g.symbols[axis] == 0 {
		g.symbols[axis] = int32(len(g.symbols) + 1)
	}
	return Size{factor: 1, axes: [4]int32{g.symbols[axis]}}
}

func (p prover) prove(s subject) fact {
	g, v := p.graph, s.value
	if f, known := g.proved[s]; known || !v.Node().Exists() || p.depth > maxDepth {
		return f
	}
	if g.proved == nil {
		g.proved = map[subject]fact{}
	}
	g.proved[s] = fact{} // a cycle proves nothing
	p.depth++
	var f fact
	if !v.IsFed() {
		f = p.follow(s)
	}
	if p.recorded && !s.variable {
		f = f.and(v.RecordedShape())
	}
	if len(f.sizes) > tensor.MaxRank {
		f = fact{}
	}
	if f.like == nil {
		f.like = v
	}
	if slices.Contains(f.sizes, unknown) {
		f.sizes = slices.Clone(f.sizes)
		for axis, size := range f.sizes {
			if size == unknown {
				f.sizes[axis] = p.symbol(axisOf{v, len(f.sizes) - axis})
			}
		}
	}
	g.proved[s] = f
	return f
}

// and adds to f that the tensor has shape, unless that is nil. A conflict is harmless: such a tensor is never computed.
func (f fact) and(shape []int64) fact {
	if shape == nil {
		return f
	}
	sizes := fixedSizes(shape)
	for i := 1; i <= min(len(sizes), len(f.sizes)); i++ {
		sizes[len(sizes)-i] = either(f.sizes[len(f.sizes)-i], sizes[len(sizes)-i])
	}
	f.sizes, f.ranked = sizes, true
	return f
}

// follow derives a fact from where the subject comes from: an identity, a function's callers, a call's result, or an op.
func (p prover) follow(s subject) fact {
	v, n := s.value, s.value.node
	switch {
	case v.passes() != nil:
		return p.prove(subject{v.passes(), s.variable, s.recorded})
	case v.ArgIndex() >= 0:
		return p.atEveryCall(s)
	case n.IsPlainCall(), n.Op() == "If", n.Op() == "StatelessIf":
		return p.returned(s)
	case n.WeightEntry() != "":
		return shaped(sizesOf(n.Attr("shape").GetShape()))
	case s.variable && n.Op() == "VarHandleOp", !s.variable && (n.Op() == "VariableV2" || n.Op() == "Variable"):
		return shaped(p.graph.variables[n])
	case s.variable, v.Index() < 0:
		return fact{}
	}
	f := p.byOp(n, v.Index())
	if f.ranked && len(f.sizes) <= 1 {
		f.ints = p.elements(n, v.Index())
	}
	return f
}

// passes returns the input that v's node passes on unchanged as v, or nil.
func (v *Value) passes() *Value {
	switch v.node.Op() {
	case "Identity", "IdentityN", "Snapshot", "StopGradient", "Enter":
		return v.node.Input(v.Index())
	}
	return nil
}

// origin follows v back through nodes that only pass it on. It returns nil if a caller may feed a value on the way.
func (v *Value) origin() *Value {
	for steps := 0; v != nil && !v.IsFed() && steps < maxDepth; steps++ {
		if v.passes() == nil {
			return v
		}
		v = v.passes()
	}
	return nil
}

// atEveryCall returns what all the calls of a function prove of one of its arguments.
func (p prover) atEveryCall(s subject) fact {
	function, i := s.value.node.body, s.value.ArgIndex()
	if function.hasAlternatives() {
		return fact{}
	}
	var given []*Value
	for _, call := range function.Callers() {
		if call.IsLoop() && !call.keeps(i) {
			return fact{}
		}
		given = append(given, call.Argument(i))
	}
	return p.common(given, s.variable)
}

// returned returns what is proved of a result of a call, whichever function runs.
func (p prover) returned(s subject) fact {
	var results []*Value
	for _, callee := range s.value.node.Callees() {
		if callee.hasAlternatives() {
			return fact{}
		}
		results = append(results, callee.result(s.value.Index()))
	}
	return p.common(results, s.variable)
}

// common returns what is proved of every one of values, which belong to other bodies. It
// keeps only fixed sizes, since a symbolic size means something different in each call.
func (p prover) common(values []*Value, variable bool) (all fact) {
	shared := func(a, b []Size) []Size {
		sizes := unknowns(min(len(a), len(b)))
		for i := 1; i <= len(sizes); i++ {
			if _, fixed := a[len(a)-i].Number(); fixed && a[len(a)-i] == b[len(b)-i] {
				sizes[len(sizes)-i] = a[len(a)-i]
			}
		}
		return sizes
	}
	for i, v := range values {
		f := p.prove(subject{v, variable, p.recorded})
		if i == 0 {
			all = f
		}
		next := fact{sizes: shared(all.sizes, f.sizes), ranked: all.ranked && f.ranked && len(all.sizes) == len(f.sizes)}
		if next.ranked && f.ints != nil && len(all.ints) == len(f.ints) {
			next.ints = shared(all.ints, f.ints)
		}
		all = next
	}
	return all
}

// keeps reports whether a loop passes argument i unchanged from each iteration to the next.
func (n *Node) keeps(i int) bool {
	body := n.body.graph.Function(n.Attr("body").GetFunc().GetName())
	if body == nil {
		return false
	}
	origin := body.result(i).origin()
	return origin != nil && origin.ArgIndex() == i
}

func (b *Body) result(i int) *Value {
	if results := b.linked().results; i >= 0 && i < len(results) {
		return results[i].value
	}
	return nil
}

// hasAlternatives reports whether TensorFlow may run another function in its place, to suit the device.
func (b *Body) hasAlternatives() bool { return b.Function.GetAttr()["api_implements"] != nil }
