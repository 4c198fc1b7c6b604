package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// rearranged is byOp for the ops that only move elements.
func (p prover) rearranged(n *Node) fact {
	x, y := n.Input(0), n.Input(1)
	switch n.Op() {
	case "Reshape":
		return p.reshaped(x, y)
	case "BroadcastTo":
		return p.givenBy(y)
	case "Fill":
		return p.givenBy(x)
	case "Slice":
		return p.givenBy(n.Input(2))
	case "Transpose":
		return p.transposed(x, y)
	case "ExpandDims":
		if axis, known := p.number(y); known {
			return p.shape(x).with(axis, Fixed(1))
		}
	case "Squeeze":
		return p.squeezed(x, n.Attr("squeeze_dims").GetList().GetI())
	case "Pack":
		if i := slices.IndexFunc(n.inputs, func(v *Value) bool { return p.of(v).ranked }); i >= 0 {
			x = n.inputs[i]
		}
		return p.shape(x).with(n.Attr("axis").GetI(), Fixed(int64(len(n.inputs))))
	case "ConcatV2":
		return p.concatenated(n.inputs)
	case "GatherV2":
		if axis, known := p.number(n.Input(2)); known && n.Attr("batch_dims").GetI() == 0 {
			return gathered(p.of(x), p.of(y), axis)
		}
	case "ResourceGather":
		if n.Attr("batch_dims").GetI() == 0 {
			return gathered(p.prove(subject{x, true, p.recorded}), p.of(y), 0)
		}
	case "Tile":
		if multiples := p.givenBy(y); multiples.ranked {
			for axis, size := range p.last(x, len(multiples.sizes)) {
				multiples.sizes[axis] = Product(size, multiples.sizes[axis])
			}
			return multiples
		}
	case "Pad", "PadV2", "MirrorPad":
		return p.padded(x, y)
	case "StridedSlice":
		return p.sliced(n)
	}
	return fact{}
}

// givenBy returns the shape that a vector of sizes asks for.
func (p prover) givenBy(vector *Value) fact {
	sizes := slices.Clone(p.ints(vector))
	if sizes == nil || len(p.of(vector).sizes) != 1 {
		return fact{}
	}
	for axis, size := range sizes {
		if size.factor < 0 {
			sizes[axis] = unknown
		}
	}
	return ranked(sizes...)
}

// reshaped returns the shape of a Reshape of x. It works out a size of -1 if the other
// sizes are numbers or axes of x. That can be wrong only for a tensor with two empty
// axes: TensorFlow leaves zeros out of its division, so it may give 1 where this gives 0.
func (p prover) reshaped(x, shape *Value) fact {
	f, from := p.givenBy(shape), p.of(x)
	open := slices.Index(p.ints(shape), Fixed(-1))
	if !f.ranked || !from.ranked || open < 0 {
		return f
	}
	rest, divisor := slices.Clone(from.sizes), Fixed(1)
	for axis, size := range f.sizes {
		if i := slices.IndexFunc(rest, size.Same); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		} else if axis != open {
			divisor = Product(divisor, size)
		}
	}
	f.sizes[open] = Product(rest...).over(divisor)
	return f
}

func (p prover) transposed(x, order *Value) fact {
	axes, known := p.numbers(order)
	switch {
	case !known:
		return fact{}
	case slices.IsSorted(axes) && !slices.ContainsFunc(axes, func(axis int64) bool { return axis < 0 }):
		return p.shape(x) // TensorFlow may drop a transpose that moves nothing, so it proves no rank
	}
	from, sizes := ranked(p.last(x, len(axes))...), unknowns(len(axes))
	for i, axis := range axes {
		if at, found := from.axis(axis); found {
			sizes[i] = from.sizes[at]
		}
	}
	return ranked(sizes...)
}

// with returns the shape with a new axis inserted. A negative axis counts from the end.
func (f fact) with(axis int64, size Size) fact {
	at, found := f.followedBy(size).axis(axis)
	if !found {
		return fact{}
	}
	return fact{sizes: slices.Insert(slices.Clone(f.sizes), at, size), ranked: f.ranked}
}

func (p prover) squeezed(x *Value, axes []int64) fact {
	f := p.of(x)
	gone := make([]bool, len(f.sizes))
	for _, axis := range axes {
		at, found := f.axis(axis)
		if !found {
			return fact{}
		}
		gone[at] = true
	}
	result := fact{ranked: f.ranked}
	for axis, size := range f.sizes {
		if _, fixed := size.Number(); len(axes) == 0 && (!fixed || !f.ranked) {
			return fact{}
		} else if !gone[axis] && (len(axes) > 0 || size != Fixed(1)) {
			result.sizes = append(result.sizes, size)
		}
	}
	return result
}

// concatenated takes the inputs of a ConcatV2, of which the last is the axis.
func (p prover) concatenated(inputs []*Value) fact {
	if len(inputs) < 2 {
		return fact{}
	}
	axis, known := p.number(inputs[len(inputs)-1])
	if !known {
		return fact{}
	}
	return p.joinedAlong(inputs[:len(inputs)-1], axis)
}

func (p prover) joinedAlong(parts []*Value, axis int64) (all fact) {
	for _, part := range parts {
		if f := p.of(part); !all.ranked && (f.ranked || len(f.sizes) > len(all.sizes)) {
			all = fact{sizes: slices.Clone(f.sizes), ranked: f.ranked}
		}
	}
	at, found := all.axis(axis)
	if !found {
		return fact{}
	}
	all.sizes[at] = Fixed(0)
	for _, part := range parts {
		all.sizes[at] = sum(all.sizes[at], p.last(part, len(all.sizes))[at])
	}
	return all
}

func gathered(from, indices fact, axis int64) fact {
	at, found := from.axis(axis)
	if !found {
		return fact{}
	}
	return joined(fact{sizes: from.sizes[:at], ranked: from.ranked}, indices, ranked(from.sizes[at+1:]...))
}

func (p prover) padded(x, paddings *Value) fact {
	rank, fixed := p.last(paddings, 2)[0].Number()
	if !fixed || rank > tensor.MaxRank {
		return fact{}
	}
	sizes, amounts := p.last(x, int(rank)), constantInts(paddings.origin().Node())
	if len(amounts) != 2*len(sizes) {
		return ranked(unknowns(len(sizes))...)
	}
	for axis := range sizes {
		sizes[axis] = sum(sizes[axis], amounts[2*axis], amounts[2*axis+1])
	}
	return ranked(sizes...)
}

// part returns the shape of one of the outputs of a Split, SplitV or Unpack.
func (p prover) part(n *Node, output int) fact {
	x, axis, known, size := n.Input(0), n.Attr("axis").GetI(), true, unknown
	switch n.Op() {
	case "Split":
		x = n.Input(1)
		axis, known = p.number(n.Input(0))
	case "SplitV":
		axis, known = p.number(n.Input(2))
		if sizes := p.givenBy(n.Input(1)).sizes; output < len(sizes) {
			size = sizes[output]
		}
	}
	f := p.atLeast(x, 1)
	at, found := f.axis(axis)
	switch {
	case !known || !found:
		return fact{}
	case n.Op() == "Unpack":
		f.sizes = slices.Delete(f.sizes, at, at+1)
	case n.Op() == "Split":
		f.sizes[at] = f.sizes[at].over(Fixed(n.Attr("num_split").GetI()))
	default:
		f.sizes[at] = size
	}
	return f
}

// masks reports whether a mask of a StridedSlice is set for its i-th index.
func (n *Node) masks(name string, i int) bool { return n.Attr(name+"_mask").GetI()>>i&1 != 0 }

func (p prover) sliced(n *Node) fact {
	from, count := p.of(n.Input(0)), len(p.ints(n.Input(1)))
	if !from.ranked || count == 0 {
		return fact{}
	}
	rest, sizes := from.sizes, []Size{}
	for i := range count {
		switch {
		case n.masks("ellipsis", i):
			covered := len(rest)
			for later := i + 1; later < count; later++ {
				if !n.masks("new_axis", later) {
					covered--
				}
			}
			if covered < 0 {
				return fact{}
			}
			sizes, rest = append(sizes, rest[:covered]...), rest[covered:]
		case n.masks("new_axis", i):
			sizes = append(sizes, Fixed(1))
		case len(rest) == 0:
			return fact{}
		case n.masks("shrink_axis", i):
			rest = rest[1:]
		default:
			_, length := p.run(n, i, rest[0])
			sizes, rest = append(sizes, length), rest[1:]
		}
	}
	return ranked(append(sizes, rest...)...)
}

// run returns the start and length of the range that index i of a StridedSlice takes
// from an axis of the given size. The length is unknown unless the stride is 1.
func (p prover) run(n *Node, i int, size Size) (start int64, length Size) {
	given := func(input int) Size {
		if all := p.ints(n.Input(input)); i < len(all) {
			return all[i]
		}
		return unknown
	}
	if given(3) != Fixed(1) {
		return 0, unknown
	}
	if n.masks("end", i) && (n.masks("begin", i) || given(1) == Fixed(0)) {
		return 0, size
	}
	whole, known := size.Number()
	bound := func(input int, mask string, open int64) int64 {
		if n.masks(mask, i) {
			return open
		}
		value, fixed := given(input).Number()
		if known = known && fixed; value < 0 {
			return max(value+whole, 0)
		}
		return min(value, whole)
	}
	begin, end := bound(1, "begin", 0), bound(2, "end", whole)
	if !known {
		return 0, unknown
	}
	return begin, Fixed(max(end-begin, 0))
}
