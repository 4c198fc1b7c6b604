package forest

import (
	"math"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

// rows holds the input's features in the forms that splits test. Each matrix is flattened, in row-major order.
type rows struct {
	count Value
	// A row of cells has as many as columns says, plus a spare one, which is read for splits that test no cell.
	cells, columns Value
	numbers        Value
	// The items of each set are a range of codes, given by starts and lengths.
	codes, starts, lengths Value
}

func (f *sections) readRows(in []Value) *rows {
	count := f.countRows(in)
	// A kind of feature that the forest does not use may come with any number of rows, so each is reshaped to count
	// rows.
	numbers, booleans := in[0].Reshape(count, f.header[wordNumerical]), in[1].Reshape(count, f.header[wordBoolean])
	codes := codesOf(in[2].Reshape(count, f.header[wordCategorical]), cut(f.categories, 0, f.header[wordCategorical]))
	r := &rows{count: count, numbers: numbers.Reshape(-1)}
	f.makeCells(r, numbers, booleans, codes)
	// Without the reshapes, TensorFlow would infer from later ops that these are vectors, and optimise away the rank
	// check.
	f.listItems(r, in[3].Reshape(-1), in[4].Reshape(-1), in[5].Reshape(-1))
	return r
}

// countRows checks the shapes of the inputs.
func (f *sections) countRows(in []Value) Value {
	f.Require(in[0].HasRank(2).And(in[1].HasRank(2)).And(in[2].HasRank(2)).And(in[3].HasRank(1)).And(in[4].HasRank(1)).And(in[5].HasRank(1)),
		"the features must be matrices, and the parts of the sets vectors")
	var heights, widths []any
	for _, matrix := range in[:3] {
		dims := matrix.Dims64(2)
		heights, widths = append(heights, dims[0]), append(widths, dims[1])
	}
	wanted := f.Vector(f.header[wordNumerical], f.header[wordBoolean], f.header[wordCategorical], f.header[wordSets]).Cast(builder.Int64)
	f.Require(all(f.Vector(widths...).Equals(cut(wanted, 0, 3))),
		"the forest takes %v numerical, boolean and categorical features, but is given %v", cut(wanted, 0, 3), f.Vector(widths...))
	unused := wanted.Equals(0)
	given := unused.Choose(f.Const(builder.Int64, 0), f.Vector(append(heights, in[5].Size64().Sub(1))...))
	count := given.Op("Max", 0).AtLeast(0)
	f.Require(all(unused.Or(given.Equals(count))), "the numerical, boolean, categorical and set features differ in their numbers of rows: %v", given)
	// The indices below are int32.
	breadth := wanted.Op("Sum", 0).Mul(2).Add(f.header[wordTrees].Cast(builder.Int64)).Add(1)
	f.Require(count.Op("LessEqual", f.Op("FloorDiv", f.Const(builder.Int64, math.MaxInt32), breadth)).And(in[3].Size64().Less(math.MaxInt32/2)),
		"%d rows are too many for a forest without native kernels: send fewer at a time", count)
	return count.Cast(builder.Int32)
}

func codesOf(values, categories Value) Value {
	known := values.Op("GreaterEqual", NoCategory).And(values.Less(categories))
	return known.Keep(values).Add(codeOffset)
}

// keysOf is keyOf in a graph, except that it reports NaNs separately, as missing.
func keysOf(numbers Value) (keys, missing Value) {
	bits := numbers.Op("Bitcast", builder.With("type", builder.Int32))
	magnitude := bits.Op("BitwiseAnd", math.MaxInt32)
	flushed := magnitude.Op("GreaterEqual", smallestNormal).Keep(magnitude)
	return bits.Less(0).Choose(flushed.Op("Neg"), flushed), magnitude.Op("Greater", infinity)
}

func (f *sections) makeCells(r *rows, numbers, booleans, codes Value) {
	integer := func(value int) Value { return f.Const(builder.Int32, value) }
	keys, missing := keysOf(numbers)
	truth, unknown := keysOf(booleans)
	known := truth.Equals(0).Choose(integer(int(Zero)), truth.Less(half).Choose(integer(int(BelowHalf)), integer(int(FromHalf))))
	r.cells = f.Op("ConcatV2", []Value{
		missing.Choose(integer(math.MinInt32), keys), missing.Choose(integer(math.MaxInt32), keys),
		unknown.Choose(integer(int(Missing)), known), codes, f.Op("Fill", f.Vector(r.count, 1), integer(0)),
	}, 1).Reshape(-1)
	r.columns = f.header[wordNumerical].Mul(2).Add(f.header[wordBoolean]).Add(f.header[wordCategorical])
}

func (f *sections) listItems(r *rows, items, itemSplits, setSplits Value) {
	sets, cells := f.header[wordSets], r.count.Mul(f.header[wordSets])
	const misfit = "the row splits of the sets do not fit their items and the %d sets of the forest"
	f.Require(sets.Equals(0).Or(itemSplits.Size64().Equals(cells.Cast(builder.Int64).Add(1))), misfit, sets)
	used := sets.AtMost(1)
	bounds := cut(itemSplits, 0, cells.Add(used)).Grown(0, 1, 1)
	setSplits = cut(setSplits, 0, r.count.Add(1).Mul(used))
	starts, ends := cut(bounds, 0, cells), cut(bounds, 1, cells)
	f.Require(all(setSplits.Equals(f.Count(setSplits.Op("Size")).Mul(sets).Cast(builder.Int64))).
		And(all(starts.Op("GreaterEqual", 0).And(starts.Op("LessEqual", ends)).And(ends.Op("LessEqual", items.Size64())))), misfit, sets)
	starts, ends = starts.Cast(builder.Int32), ends.Cast(builder.Int32)

	// An item belongs to the first set that ends after it. Items past the last set's end are never read.
	owners := f.Op("UpperBound", ends.Op("ExpandDims", 0), f.Count(items.Op("Size")).Op("ExpandDims", 0)).Reshape(-1)
	categories := cut(f.categories, f.header[wordCategorical], sets).Grown(0, 1, 1)
	itemCodes := codesOf(items, at(categories, owners.Op("FloorMod", sets.AtLeast(1)))).Grown(0, 1, 1)
	// A set whose first item is missing has no other.
	lengths := ends.Sub(starts)
	r.codes, r.starts, r.lengths = itemCodes, starts, at(itemCodes, starts).Equals(NoCategory+codeOffset).Choose(lengths.AtMost(1), lengths)
}
