package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
)

// offset is an integer: constant plus, if remainder exists, element index of that.
// remainder is a FloorMod by positive constants.
type offset struct {
	constant  int64
	remainder Tensor
	index     int
}

// offsets describes the elements of a small integer tensor, such as the paddings of a
// SpaceToBatchND. shape is nil if the tensor cannot be described this way.
type offsets struct {
	elements []offset
	shape    []int64
}

func offsetsOf(t Tensor) offsets {
	steps := 0
	return readOffsets(t, &steps)
}

func readOffsets(t Tensor, steps *int) (all offsets) {
	const maxSteps = 200
	t = t.Source()
	if *steps++; *steps > maxSteps || !t.Exists() {
		return all
	}
	if values := constantInts(t); values != nil {
		for _, value := range values {
			all.elements = append(all.elements, offset{constant: value})
		}
		return offsets{all.elements, append([]int64{}, t.ProvedShape()...)}
	}
	switch t.Op() {
	case "FloorMod":
		if by, shape := knownInts(t.Input(1)), t.ProvedShape(); areSteps(by, 1) && by != nil && slices.Equal(shape, []int64{int64(len(by))}) {
			for i := range by {
				all.elements = append(all.elements, offset{remainder: t, index: i})
			}
			all.shape = shape
		}
	case "Add", "AddV2":
		return readOffsets(t.Input(0), steps).plus(readOffsets(t.Input(1), steps))
	case "StridedSlice":
		return readOffsets(t.Input(0), steps).sliced(t)
	case "Pack":
		for i := 0; t.Input(i).Exists(); i++ {
			part := readOffsets(t.Input(i), steps)
			if part.shape == nil || t.Attr("axis").GetI() != 0 || i > 0 && !slices.Equal(part.shape, all.shape[1:]) {
				return offsets{}
			}
			all = offsets{append(all.elements, part.elements...), append([]int64{int64(i + 1)}, part.shape...)}
		}
	}
	return all
}

func (a offsets) plus(b offsets) offsets {
	if a.shape == nil || b.shape == nil || !slices.Equal(a.shape, b.shape) {
		return offsets{}
	}
	sum := offsets{shape: a.shape}
	for i, x := range a.elements {
		y := b.elements[i]
		if x.remainder.Exists() {
			x, y = y, x
		}
		if x.remainder.Exists() || !areSteps([]int64{x.constant, y.constant}, 0) {
			return offsets{}
		}
		y.constant += x.constant
		sum.elements = append(sum.elements, y)
	}
	return sum
}

// sliced returns the part of a that a StridedSlice takes, if that is one index along the first axis, or everything.
func (a offsets) sliced(slice Tensor) offsets {
	begin := knownInts(slice.Input(1))
	end := knownInts(slice.Input(2))
	strides := knownInts(slice.Input(3))
	if len(a.shape) == 0 || len(begin) != 1 || len(end) != 1 || !slices.Equal(strides, []int64{1}) || begin[0] < 0 || begin[0] >= a.shape[0] {
		return offsets{}
	}
	size := int64(len(a.elements)) / a.shape[0]
	switch {
	case slice.TakesOneElement():
		return offsets{a.elements[begin[0]*size:][:size], a.shape[1:]}
	case begin[0] == 0 && end[0] >= a.shape[0] && !slices.ContainsFunc([]string{"ellipsis", "new_axis", "shrink_axis"},
		func(mask string) bool { return slice.Attr(mask+"_mask").GetI() != 0 }):
		return a
	}
	return offsets{}
}

// minus returns the differences, or nil unless they are constants.
func (a offsets) minus(b offsets) (differences []int64) {
	if a.shape == nil || b.shape == nil || !slices.Equal(a.shape, b.shape) {
		return nil
	}
	for i, x := range a.elements {
		y := b.elements[i]
		if x.remainder != y.remainder || x.index != y.index {
			return nil
		}
		differences = append(differences, x.constant-y.constant)
	}
	return differences
}

func (a offsets) areNotNegative() bool {
	return !slices.ContainsFunc(a.elements, func(x offset) bool { return x.constant < 0 })
}
