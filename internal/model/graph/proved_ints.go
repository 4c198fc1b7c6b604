package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// ints returns the elements of a scalar or a short vector, or nil. Only integers are ever known.
func (p prover) ints(v *Value) []Size {
	f := p.of(v)
	count, fixed := Product(f.sizes...).Number()
	switch {
	case !f.ranked || len(f.sizes) > 1 || !fixed || count < 0 || count > tensor.MaxRank:
		return nil
	case f.ints == nil || len(f.ints) != int(count):
		return append([]Size{}, unknowns(int(count))...)
	}
	return f.ints
}

func (p prover) numbers(v *Value) (values []int64, known bool) {
	ints := p.ints(v)
	values, known = Numbers(ints)
	return values, known && ints != nil
}

func (p prover) number(v *Value) (value int64, known bool) {
	if values, known := p.numbers(v); known && len(values) == 1 {
		return values[0], true
	}
	return 0, false
}

func (p prover) isNumber(v *Value, want int64) bool {
	value, known := p.number(v)
	return known && value == want
}

func isIndexType(t tfpb.DataType) bool {
	return t == tfpb.DataType_DT_INT32 || t == tfpb.DataType_DT_INT64
}

// constantInts returns the elements of a short Const of integers, or nil.
func constantInts(n *Node) []Size {
	proto := n.Attr("value").GetTensor()
	if count, err := tensor.Count(constantShape(n)); n.Op() != "Const" || err != nil || count > tensor.MaxRank || !isIndexType(proto.GetDtype()) {
		return nil
	}
	value, err := tensor.FromProto(proto)
	if err != nil {
		return nil
	}
	ints := make([]Size, value.Len())
	for i := range ints {
		ints[i] = Fixed(value.Int(i))
	}
	return ints
}

// elements returns the elements of an integer output that is a scalar or a vector, or nil.
func (p prover) elements(n *Node, output int) (ints []Size) {
	x, y := n.Input(0), n.Input(1)
	switch n.Op() {
	case "Const":
		return constantInts(n)
	case "Shape":
		if f := p.of(x); f.ranked {
			return f.sizes
		}
	case "Cast":
		if isIndexType(n.Attr("DstT").GetType()) {
			for _, element := range p.ints(x) {
				ints = append(ints, Product(element)) // Product gives unknown for a value too large for an int32
			}
		}
	case "EnsureShape", "ExpandDims", "Reshape", "Squeeze":
		return p.ints(x)
	case "Pack":
		return p.allInts(n.inputs)
	case "ConcatV2":
		return p.allInts(n.inputs[:len(n.inputs)-1])
	case "GatherV2":
		return pick(p.ints(x), p.ints(y)...)
	case "Unpack":
		return pick(p.ints(x), Fixed(int64(output)))
	case "StridedSlice":
		return p.slicedInts(n)
	case "Prod":
		if factors := p.ints(x); factors != nil && len(p.ints(y)) == 1 {
			return []Size{Product(factors...)}
		}
	case "Add", "AddV2", "FloorDiv", "Mul", "Sub":
		if a, b := p.ints(x), p.ints(y); len(a) == 1 && len(b) == 1 {
			return []Size{arithmetic(n.Op(), a[0], b[0])}
		}
	}
	return ints
}

func arithmetic(op string, a, b Size) Size {
	switch op {
	case "Mul":
		return Product(a, b)
	case "FloorDiv":
		return a.over(b)
	case "Sub":
		b = Product(b, Fixed(-1))
	}
	return sum(a, b)
}

func (p prover) allInts(parts []*Value) (all []Size) {
	for _, part := range parts {
		ints := p.ints(part)
		if ints == nil {
			return nil
		}
		all = append(all, ints...)
	}
	return all
}

// slicedInts returns the elements that a StridedSlice takes from an integer vector, or nil.
func (p prover) slicedInts(n *Node) []Size {
	x, begin := n.Input(0), p.ints(n.Input(1))
	from := p.ints(x)
	switch {
	case len(begin) != 1 || n.masks("ellipsis", 0) || n.masks("new_axis", 0):
	case !n.masks("shrink_axis", 0):
		start, length := p.run(n, 0, Fixed(int64(len(from))))
		if count, fixed := length.Number(); fixed {
			return slices.Clone(from[start : start+count])
		}
	case n.masks("begin", 0):
	case from != nil:
		return pick(from, begin...)
	case x.origin().Node().Op() == "Shape":
		// A negative index into a Shape names a trailing axis, whose size may be proved even if the rank is not.
		if axis, fixed := begin[0].Number(); fixed && axis < 0 && axis >= -tensor.MaxRank {
			return p.last(x.origin().Node().Input(0), int(-axis))[:1]
		}
	}
	return nil
}

// pick returns the elements at some indices, of which a negative one counts from the end.
func pick(from []Size, indices ...Size) (picked []Size) {
	for _, index := range indices {
		i, fixed := index.Number()
		at, found := ranked(from...).axis(i)
		if !fixed || !found {
			return nil
		}
		picked = append(picked, from[at])
	}
	return picked
}
