package ops

// Shorthands for the stock ops that several compositions use.

func (v Value) atLeast(low any) Value     { return v.op("Maximum", low) }
func (v Value) atMost(high any) Value     { return v.op("Minimum", high) }
func (v Value) clamp(low, high any) Value { return v.atLeast(low).atMost(high) }
func (v Value) equals(w any) Value        { return v.op("Equal", w) }
func (v Value) less(w any) Value          { return v.op("Less", w) }
func (v Value) and(w Value) Value         { return v.op("LogicalAnd", w) }
func (v Value) or(w Value) Value          { return v.op("LogicalOr", w) }
func (v Value) shape() Value              { return v.op("Shape") }

// choose returns yes where v is true, and no elsewhere.
func (v Value) choose(yes, no any) Value { return v.op("SelectV2", yes, no) }

// reshape takes each dimension as a scalar Value or a Go integer.
func (v Value) reshape(dims ...any) Value { return v.op("Reshape", v.scope.graph.vector(dims...)) }

// dims returns the dimensions of a value whose rank has been checked.
func (v Value) dims(rank int) []Value {
	return v.scope.graph.Outputs("Unpack", v.shape(), With("num", rank))
}

// widened returns half-precision values as float32, in which they are computed.
func (v Value) widened() Value {
	if v.Type() == Float16 {
		return v.Cast(Float32)
	}
	return v
}

// vector packs scalars.
func (g *Graph) vector(items ...any) Value { return g.Op("Pack", items) }

// count returns 0, 1, …, n−1.
func (g *Graph) count(n any) Value { return g.Op("Range", 0, n, 1) }

// sameShape reports whether two shapes are equal, whatever their ranks.
func (g *Graph) sameShape(a, b Value) Value {
	// Equal needs operands of one length. Two lists of one length are equal if ab = ba.
	ab, ba := g.Op("ConcatV2", []Value{a, b}, 0), g.Op("ConcatV2", []Value{b, a}, 0)
	return ab.equals(ba).op("All", 0).and(a.op("Size").equals(b.op("Size")))
}

// hasRank reports whether a value has a rank.
func (v Value) hasRank(rank int) Value { return v.op("Rank").equals(rank) }

// requireImplemented is Require, failing with Unimplemented wherever the code can be chosen.
func (g *Graph) requireImplemented(condition Value, message string, values ...Value) {
	g.check(condition, message, values).Unimplemented = true
}
