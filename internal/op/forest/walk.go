package forest

import "github.com/opbridge-go/opbridge/internal/op/builder"

// walk returns the leaf that each row reaches in each tree. Each iteration moves every such pair down one level.
func (f *sections) walk(r *rows) Value {
	trees, numbers := f.header[wordTrees], f.header[wordNumerical].Mul(2)
	nodes := f.roots.Op("Tile", f.Vector(r.count))
	row := f.Count(r.count.Mul(trees)).Op("FloorDiv", trees.AtLeast(1))
	firstCell := row.Mul(r.columns.Add(1))
	isSplit := func(nodes Value) Value { return nodes.Op("GreaterEqual", 0) }

	nodes = f.While([]Value{f.header[wordDepth].AtMost(f.header[wordSplits]), nodes},
		func(s []Value) Value { return s[0].Op("Greater", 0).And(isSplit(s[1]).Op("Any", 0)) },
		func(s []Value) []Value {
			going := isSplit(s[1])
			split := f.Outputs("Unpack", at(f.splits, s[1].AtLeast(0)), builder.With("num", splitWords), builder.With("axis", 1))
			test, column := split[0], split[1]
			cell := at(r.cells, firstCell.Add(column.Clamp(0, r.columns)))
			isCode := column.Op("GreaterEqual", numbers).And(column.Less(r.columns))
			passes := f.revise(cell.Op("GreaterEqual", test), going.And(isCode), func(chosen Value) Value {
				return f.hasBit(at(test, chosen), at(cell, chosen))
			})
			passes = f.revise(passes, going.And(column.Op("GreaterEqual", r.columns)), func(chosen Value) Value {
				return f.anyAmong(r, at(row, chosen), at(column, chosen).Sub(r.columns), at(test, chosen))
			})
			passes = f.revise(passes, going.And(column.Less(0)), func(chosen Value) Value {
				return f.oblique(r, at(row, chosen), at(test, chosen))
			})
			return []Value{s[0].Sub(1), going.Choose(passes.Choose(split[3], split[2]), s[1])}
		})[1]
	leaves := nodes.Op("Invert")
	f.Require(all(leaves.Op("GreaterEqual", 0).And(leaves.Less(f.header[wordLeaves]))), damaged)
	return leaves
}

// revise returns passes, with the elements where condition holds replaced by what decide gives for their indices. The
// nodes of decide run only if there are such elements.
func (f *sections) revise(passes, condition Value, decide func(chosen Value) Value) Value {
	return f.Repeat(condition.Op("Any", 0).Cast(builder.Int64), []Value{passes}, func(_ Value, s []Value) []Value {
		chosen := f.Op("Where", condition).Cast(builder.Int32)
		decided := f.Op("ScatterNd", chosen, decide(chosen.Reshape(-1)).Cast(builder.Int32), condition.Shape())
		return []Value{condition.Choose(decided.Equals(1), s[0])}
	})[0]
}

// eachPlace loops over lists of different lengths in step: place goes from 0 up to the greatest length. For a list that
// has ended, body gets place 0, and false in inside.
func (f *sections) eachPlace(lengths Value, state []Value, body func(place, inside Value, state []Value) []Value) []Value {
	return f.Repeat(lengths.Op("Max", 0).Cast(builder.Int64), state, func(i Value, s []Value) []Value {
		place := i.Cast(builder.Int32)
		inside := place.Less(lengths)
		return body(inside.Cast(builder.Int32).Mul(place), inside, s)
	})
}

func (f *sections) hasBit(bitmap, code Value) Value {
	word := at(f.tests, bitmap.Add(code.Op("RightShift", 5)))
	return word.Op("RightShift", code.Op("BitwiseAnd", 31)).Op("BitwiseAnd", 1).Equals(1)
}

func (f *sections) anyAmong(r *rows, row, set, record Value) Value {
	f.Require(all(set.Less(f.header[wordSets])), damaged)
	run := row.Mul(f.header[wordSets]).Add(set)
	starts, takesAll := at(r.starts, run), at(f.tests, record).Equals(int(AllItems))
	return f.eachPlace(at(r.lengths, run), []Value{never(row), row.Op("ZerosLike")}, func(place, inside Value, s []Value) []Value {
		code := inside.Keep(at(r.codes, starts.Add(place)))
		code = place.Equals(0).Or(code.Op("NotEqual", NoCategory+codeOffset)).Keep(code) // a later missing item is a Gap, whose code is 0
		counts := inside.And(takesAll.Or(code.Op("GreaterEqual", s[1])))
		return []Value{s[0].Or(counts.And(f.hasBit(record.Add(1), code))), s[1].AtLeast(code)}
	})[0]
}

// oblique adds the terms in order, as the vendor does, since rounding can decide a split.
func (f *sections) oblique(r *rows, row, record Value) Value {
	word := func(from Value, offset int) Value { return at(f.tests, from.Add(offset)) }
	first, terms := row.Mul(f.header[wordNumerical]), word(record, 0)
	f.Require(all(terms.Op("Greater", 0)), damaged)
	s := f.eachPlace(terms, []Value{toFloat(row.Op("ZerosLike")), never(row)}, func(place, inside Value, s []Value) []Value {
		term := record.Add(obliqueWords).Add(place.Mul(termWords))
		x := at(r.numbers, first.Add(word(term, 0)))
		missing := x.Op("IsNan")
		product := missing.Choose(toFloat(word(term, 2)), x).Mul(toFloat(word(term, 1)))
		return []Value{inside.Choose(s[0].Add(product), s[0]), s[1].Or(missing)}
	})
	ifMissing := word(record, 2)
	decided := s[1].And(ifMissing.Op("NotEqual", int(StandIn)))
	return decided.Choose(ifMissing.Equals(int(Pass)), s[0].Op("GreaterEqual", toFloat(word(record, 1))))
}

// never returns false for each of some rows.
func never(row Value) Value { return row.Less(0) }
