package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

// MaxPieces is the most pieces that one Embeddings node joins.
const MaxPieces = 254

// Special values of the attribute "rows" of Embeddings. A positive value is a number of rows.
const (
	// RowsAsTheyAre leaves a piece in its shape.
	RowsAsTheyAre = 0
	// RowsAsNeeded makes it a matrix of as many rows as its elements fill.
	RowsAsNeeded = -1
	// RowsOfTheBatch makes it a matrix that keeps its first dimension.
	RowsOfTheBatch = -2
)

// LookupAttrs are the attributes of Embeddings that have a value for each piece.
var LookupAttrs = []string{"source", "slice_axis", "slice_begin", "slice_size", "wraps", "squeeze_axis", "rows", "columns"}

func init() {
	attrs := []string{"Tids: {int32, int64, float}", "N: int >= 1", "M: int >= 1", "axis: int"}
	for _, name := range LookupAttrs {
		attrs = append(attrs, name+": list(int)")
	}
	define(builder.Def{
		Name: Embeddings,
		Doc: "joins pieces along axis. A piece whose source is not -1 is a table, and stands for its rows at ids[source], after these steps. " +
			"Unless slice_axis is 0, the ids are cut to slice_size places from slice_begin on that axis, or with size 0 to one place, without the axis. " +
			"Float ids are cast to int32. With wraps, a negative id counts from the end. Unless squeeze_axis is 0, that axis of the result goes. " +
			"Unless rows is 0, the result is reshaped to [rows, columns], where -1 is as for Reshape, and -2 keeps the first dimension.",
		Inputs: []string{"pieces: N * T", "ids: M * Tids"},
		Attrs:  attrs,
	}, embeddings)
}

// lookup is one piece's values of LookupAttrs.
type lookup struct{ source, sliceAxis, sliceBegin, sliceSize, wraps, squeezeAxis, rows, columns int64 }

func readLookups(g *Graph) []lookup {
	lookups := make([]lookup, g.Int("N"))
	for _, name := range LookupAttrs {
		if len(lookups) > MaxPieces || len(g.Ints(name)) != len(lookups) {
			g.Refuse("%s must have a value for each of the %d pieces, but has %d", name, len(lookups), len(g.Ints(name)))
		}
	}
	for i := range lookups {
		at := func(attr int) int64 { return g.Ints(LookupAttrs[attr])[i] }
		l := lookup{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)}
		const limit = 1 << 31
		if l.source < -1 || l.source >= g.Int("M") || l.sliceAxis < -1 || l.sliceAxis > 1 ||
			min(l.sliceBegin, l.sliceSize) < 0 || max(l.sliceBegin, l.sliceSize, l.rows, l.columns) >= limit ||
			l.rows < RowsOfTheBatch || l.rows != RowsAsTheyAre && l.columns < 1 {
			g.Refuse("the attributes of piece %d are out of range", i)
		}
		lookups[i] = l
	}
	return lookups
}

func embeddings(g *Graph, in []Value) Value {
	lookups := readLookups(g)
	pieces, ids := make([]Value, len(lookups)), in[len(lookups):]
	for i, l := range lookups {
		if pieces[i] = in[i]; l.source >= 0 {
			pieces[i] = l.rowsOf(in[i], l.cut(ids[l.source]))
		}
	}
	if len(pieces) == 1 {
		// ConcatV2 needs two inputs, so add an empty one.
		pieces = append(pieces, pieces[0].Op("GatherV2", []int{}, g.Int("axis")))
	}
	return g.Op("ConcatV2", pieces, g.Int("axis"))
}

func (l lookup) cut(ids Value) Value {
	if l.sliceAxis == 0 {
		return ids
	}
	args := []any{[]int64{0, l.sliceBegin}, []int64{0, l.sliceBegin + max(l.sliceSize, 1)}, []int64{1, 1}, builder.With("Index", builder.Int64)}
	if l.sliceAxis == 1 {
		args = append(args, builder.With("begin_mask", 1), builder.With("end_mask", 1))
	} else {
		args = append(args, builder.With("ellipsis_mask", 1))
	}
	if l.sliceSize == 0 {
		args = append(args, builder.With("shrink_axis_mask", 2))
	}
	return ids.Op("StridedSlice", args...)
}

func (l lookup) rowsOf(table, ids Value) Value {
	g := table.Graph()
	width := elements(last(table.Shape64()))
	g.Require(table.HasRank(2).And(builder.Presence(table).Equals(1)).And(g.Op("FloorMod", l.columns, width.AtLeast(1)).Equals(0)),
		"a table must be a matrix, not empty, whose rows fill those of its piece, but has shape %v", table.Shape64())
	if ids.Type() == builder.Float32 {
		ids = ids.Cast(builder.Int32)
	}
	if l.wraps != 0 {
		ids = ids.Cast(builder.Int64)
		ids = ids.Less(0).Choose(ids.Add(table.Dims64(2)[0]), ids)
	}
	found := table.Op("GatherV2", ids, 0)
	if l.squeezeAxis != 0 {
		found = found.Op("Squeeze", builder.With("squeeze_dims", []int64{l.squeezeAxis}))
	}
	switch l.rows {
	case RowsAsTheyAre:
		return found
	case RowsOfTheBatch:
		return found.Reshape(elements(first(found.Shape64(), 1)), l.columns)
	}
	return found.Op("Reshape", []int64{l.rows, l.columns})
}
