package graph

import (
	"slices"
)

// Size is a symbolic integer in shape arithmetic: a constant factor times the sizes of up to four
// axes that vary from call to call. If two Sizes of one body are Same, they are equal in every call.
type Size struct {
	factor int64
	// axes holds the symbols of the varying axes in descending order, padded with zeros.
	axes [4]int32
}

// unknown is an integer of which nothing is proved.
var unknown = Size{factor: 1, axes: [4]int32{-1}}

// Fixed returns a size that never varies.
func Fixed(value int64) Size { return Size{factor: value} }

// Number returns its value, and whether that never varies.
func (s Size) Number() (value int64, fixed bool) { return s.factor, s.axes[0] == 0 }

// Same reports whether two sizes are proved to be equal.
func (s Size) Same(other Size) bool { return s == other && s != unknown }

// SameSizes reports whether two lists are proved to be equal.
func SameSizes(a, b []Size) bool { return slices.EqualFunc(a, b, Size.Same) }

func (s Size) symbols() []int32 {
	if end := slices.Index(s.axes[:], 0); end >= 0 {
		return s.axes[:end]
	}
	return s.axes[:]
}

// maxFactor keeps the product of two factors within an int64.
const maxFactor = 1 << 31

// Product returns the product of some sizes.
func Product(sizes ...Size) Size {
	product := Fixed(1)
	for _, s := range sizes {
		symbols := slices.Concat(product.symbols(), s.symbols())
		if s == unknown || len(symbols) > len(s.axes) || s.factor >= maxFactor || s.factor <= -maxFactor {
			return unknown
		}
		slices.Sort(symbols)
		slices.Reverse(symbols)
		copy(product.axes[:], symbols)
		if product.factor *= s.factor; product.factor >= maxFactor || product.factor <= -maxFactor {
			return unknown
		}
	}
	return product
}

// over returns s divided by divisor, or unknown unless divisor is a positive number that is proved to divide s.
func (s Size) over(divisor Size) Size {
	if by, fixed := divisor.Number(); fixed && by > 0 && s != unknown && s.factor%by == 0 {
		s.factor /= by
		return s
	}
	return unknown
}

// sum adds sizes. The result is unknown unless all the nonzero ones have the same symbols.
func sum(sizes ...Size) Size {
	total := Fixed(0)
	for _, s := range sizes {
		switch {
		case s == Fixed(0):
		case total == Fixed(0):
			total = s
		case s.axes == total.axes && Product(s) != unknown && Product(total) != unknown:
			total.factor += s.factor
		default:
			return unknown
		}
	}
	return total
}

// either returns the more informative of two sizes that must be equal.
func either(a, b Size) Size {
	if _, fixed := b.Number(); fixed || a == unknown {
		return b
	}
	return a
}

// stretched returns the size that results from broadcasting two sizes.
func stretched(a, b Size) Size {
	_, aFixed := a.Number()
	_, bFixed := b.Number()
	switch {
	case a == b, b == Fixed(1), aFixed && a != Fixed(1):
		return a
	case bFixed, a == Fixed(1):
		return b
	}
	return unknown
}

// fixedSizes turns a shape into sizes, of which those that are -1 are unknown.
func fixedSizes(shape []int64) []Size {
	sizes := unknowns(len(shape))
	for axis, size := range shape {
		if size >= 0 {
			sizes[axis] = Fixed(size)
		}
	}
	return sizes
}

func unknowns(count int) []Size { return slices.Repeat([]Size{unknown}, count) }

// Numbers returns the values of some sizes, with -1 for each that varies, and whether none does.
func Numbers(sizes []Size) (values []int64, all bool) {
	values, all = make([]int64, len(sizes)), true
	for i, s := range sizes {
		value, fixed := s.Number()
		if !fixed {
			value, all = -1, false
		}
		values[i] = value
	}
	return values, all
}
