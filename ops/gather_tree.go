package ops

import "math"

func init() {
	define(addon{
		doc:    "follows each beam of a beam search back through its parents, and returns the full sequences.",
		legacy: true,
		Def: Def{
			Name:    "GatherTree",
			Inputs:  []string{"step_ids: T", "parent_ids: T", "max_sequence_lengths: int32", "end_token: T"},
			Outputs: []string{"beams: T"},
			Attrs:   []string{"T: {int32}"},
			Ranks:   map[string]int{"step_ids": 3, "parent_ids": 3, "max_sequence_lengths": 1, "end_token": 0},
			Shapes:  []string{"step_ids"},
			Compose: gatherTree,
		},
	})
}

func gatherTree(g *Graph, in []Value) []Value {
	ids, parents, lengths, endToken := in[0], in[1], in[2], in[3]
	shape := ids.shape()
	g.Require(ids.hasRank(3), "step_ids must have rank 3, but has shape %v", shape)
	g.Require(g.sameShape(shape, parents.shape()),
		"parent_ids must have the shape of step_ids, %v, but has %v", shape, parents.shape())
	dims := ids.dims(3)
	steps, batch, width := dims[0], dims[1], dims[2]
	g.Require(g.sameShape(g.vector(batch), lengths.shape()),
		"max_sequence_lengths must have shape %v, the batch size, but has %v", g.vector(batch), lengths.shape())
	g.Require(endToken.hasRank(0), "end_token must be a scalar, but has shape %v", endToken.shape())

	// An empty tensor can have huge dimensions, so count over none of them.
	present := presence(ids).Cast(Int32)
	steps, batch, width = steps.Mul(present), batch.Mul(present), width.Mul(present)
	ids, parents = ids.reshape(steps, batch, width), parents.reshape(steps, batch, width)
	lengths = lengths.op("Slice", []int{0}, g.vector(batch)).atMost(steps).reshape(batch, 1)

	time := g.count(steps).reshape(steps, 1, 1)
	live := time.less(lengths)
	positions := beamPositions(g, parents, time.Add(1).less(lengths), steps, width)
	requireParents(g, inRows(parents, positions), positions, live.and(time.op("Greater", 0)), steps, batch, width)

	beams := inRows(ids, positions)
	endsBefore := beams.equals(endToken).Cast(Int32).op("Cumsum", 0, With("exclusive", true))
	return []Value{live.and(endsBefore.equals(0)).choose(beams, endToken).op("Reshape", shape)}
}

// inRows returns table[t, b, positions[t, b, w]].
func inRows(table, positions Value) Value {
	return table.op("GatherV2", positions, 2, With("batch_dims", 2))
}

// beamPositions returns where each final beam was at each step. A step maps the
// positions of the next to its own, and maps compose, so doubling the span of
// each takes log₂(steps) rounds where a walk back would take one per step.
func beamPositions(g *Graph, parents, continues, steps, width Value) Value {
	time, last := g.count(steps), steps.Sub(1)
	later := func(v Value, by any) Value { return v.op("GatherV2", time.Add(by).atMost(last), 0) }
	// Bad parents are clamped here, and reported afterwards if a beam passes them.
	// The last step never continues, so it holds the identity that later() repeats.
	maps := continues.choose(later(parents, 1).clamp(0, width.Sub(1)), g.count(width))
	return g.While([]Value{maps, g.Const(Int32, 1)},
		func(state []Value) Value { return state[1].less(last) },
		func(state []Value) []Value {
			maps, span := state[0], state[1]
			return []Value{inRows(maps, later(maps, span)), span.Add(span.atMost(last.Sub(span)))}
		})[0]
}

// requireParents reports the first bad parent that a walk back in time would meet.
func requireParents(g *Graph, followed, positions, read, steps, batch, width Value) {
	bad := read.and(followed.less(0).or(followed.op("GreaterEqual", width)))
	everywhere := []int{0, 1, 2}
	wide := func(v Value) Value { return v.Cast(Int64) }
	last, rows, columns := wide(steps.Sub(1)), wide(batch.atLeast(1)), wide(width.atLeast(1))

	// The order of that walk: time backwards, then batch, then position.
	age := last.Sub(wide(g.count(steps))).reshape(steps, 1, 1)
	row := age.Mul(rows).Add(wide(g.count(batch)).reshape(batch, 1))
	order := bad.choose(row.Mul(columns).Add(wide(positions)), int64(math.MaxInt64))
	first := order.op("Min", everywhere)

	firstRow := first.op("FloorDiv", columns)
	at := g.vector(last.Sub(firstRow.op("FloorDiv", rows)), firstRow.op("FloorMod", rows), first.op("FloorMod", columns))
	parent := order.equals(first).choose(followed, math.MaxInt32).op("Min", everywhere)
	g.Require(first.equals(int64(math.MaxInt64)),
		"parent_ids at %v is %d, but a parent must be at least 0 and less than the beam width %d", at, parent, width)
}
