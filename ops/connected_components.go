package ops

func init() {
	define(addon{
		doc: "labels the regions of equal, non-zero, 4-connected pixels in NHW images. " +
			"A region's id is 1 + the flat index of its first pixel, and the background's is 0.",
		legacy: true,
		Def: Def{
			Name:    "ImageConnectedComponents",
			Inputs:  []string{"image: dtype"},
			Outputs: []string{"components: int64"},
			Attrs:   []string{"dtype: {int64, int32, uint16, int16, uint8, int8, half, float, bfloat16, double, bool, string}"},
			Ranks:   map[string]int{"image": 3},
			Shapes:  []string{"image"},
			Compose: connectedComponents,
		},
	})
}

// connectedComponents keeps a forest in which each pixel points to an earlier one of its region,
// and joins trees until no neighbours are left in different ones.
func connectedComponents(g *Graph, in []Value) []Value {
	requirePixels(g, "image", in[0], 3)
	dims := pixelDims(g, in[0], 3)
	width, area := dims[2], dims[1].Mul(dims[2])
	size := dims[0].Mul(area)
	// earlier returns v[i − by], and anything for the first elements.
	earlier := func(v, by Value) Value {
		first := func(count Value) Value { return v.op("Slice", []int{0}, g.vector(count)) }
		return g.Op("ConcatV2", []Value{first(by), first(size.Sub(by))}, 0)
	}
	one := size.atMost(1)

	pixels, background := comparablePixels(in[0].reshape(size))
	foreground, index := pixels.op("NotEqual", background), g.count(size)
	joins := func(by, period Value) Value {
		inside := index.op("FloorMod", period.atLeast(1)).op("GreaterEqual", by)
		return foreground.and(inside).and(pixels.equals(earlier(pixels, by)))
	}
	left, up := joins(one, width), joins(width, area)

	// The first forest holds every vertical link, so only horizontal ones can join trees.
	roots := rootsOf(g, up.choose(index.Sub(width), index.Sub(left.Cast(Int32))))
	beside := func(roots Value) Value { return left.choose(earlier(roots, one), roots) }
	// Each root moves under the least root beside its tree. A tree that neither moves nor gains
	// has only lesser neighbours afterwards, so every two rounds at least halve a region's trees.
	roots = g.While([]Value{roots, beside(roots)},
		func(state []Value) Value { return state[0].op("NotEqual", state[1]).op("Any", 0) },
		func(state []Value) []Value {
			roots, others := state[0], state[1]
			least := roots.atMost(others).op("UnsortedSegmentMin", roots.atLeast(others), size)
			roots = rootsOf(g, roots.atMost(least))
			return []Value{roots, beside(roots)}
		})[0]
	return []Value{foreground.choose(roots.Add(1), 0).Cast(Int64).op("Reshape", in[0].shape64())}
}

// comparablePixels returns the pixels in a type that every runtime compares, and their zero.
func comparablePixels(pixels Value) (Value, any) {
	switch pixels.Type() {
	case String:
		return pixels, ""
	case Float16, BFloat16:
		return pixels.Cast(Float32), 0
	case Bool, Int8, Int16, Uint8, Uint16:
		return pixels.Cast(Int32), 0
	}
	return pixels, 0
}

// rootsOf points each node of a forest at its root. Each round halves the depth.
func rootsOf(g *Graph, parents Value) Value {
	return g.While([]Value{parents, g.Const(Bool, true)},
		func(state []Value) Value { return state[1] },
		func(state []Value) []Value {
			next := state[0].op("GatherV2", state[0], 0)
			return []Value{next, next.op("NotEqual", state[0]).op("Any", 0)}
		})[0]
}
