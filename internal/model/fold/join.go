package fold

import (
	"fmt"
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// placed returns a tensor of the given shape that is zero except where each of parts is copied to its view in places.
func placed(shape []int64, parts []*Constant, places []view) *Constant {
	size := int64(tensor.SizeOf(parts[0].Type))
	return &Constant{Type: parts[0].Type, Shape: shape, inputs: parts, formula: fmt.Sprint(places), compute: func(in []tensor.Tensor) []byte {
		data := make([]byte, tensor.Elements(shape)*size)
		for i, place := range places {
			transfer(data, place, in[i].Data, whole(place.sizes), size)
		}
		return data
	}}
}

// joined lays tensors end to end along an axis, taking each to have the shape that shapeOf gives.
func joined(parts []*Constant, axis int, shapeOf func(*Constant) []int64) *Constant {
	shape := slices.Clone(shapeOf(parts[0]))
	shape[axis] = 0
	for _, part := range parts {
		sizes := shapeOf(part)
		if part.Type != parts[0].Type || len(sizes) != len(shape) ||
			!slices.Equal(sizes[:axis], shape[:axis]) || !slices.Equal(sizes[axis+1:], shape[axis+1:]) {
			return nil
		}
		shape[axis] += sizes[axis]
	}
	var places []view
	var begin int64
	for _, part := range parts {
		size := shapeOf(part)[axis]
		places, begin = append(places, whole(shape).part(axis, begin, size)), begin+size
	}
	return placed(shape, parts, places)
}

func concat(s step) *Constant {
	last := len(s.in) - 1
	axis, ok := s.axis(last, len(s.in[0].Shape))
	if !ok || last == 0 {
		return nil
	}
	return joined(s.in[:last], axis, func(c *Constant) []int64 { return c.Shape })
}

func pack(s step) *Constant {
	shape := s.in[0].Shape
	axis, ok := axisOf(s.Attr("axis").GetI(), len(shape)+1)
	if !ok || slices.ContainsFunc(s.in, func(c *Constant) bool { return !slices.Equal(c.Shape, shape) }) {
		return nil
	}
	return joined(s.in, axis, func(*Constant) []int64 { return slices.Insert(slices.Clone(shape), axis, 1) })
}

func pad(s step) *Constant {
	x := s.in[0]
	pads, ok := s.ints(1, 2)
	if !ok || !slices.Equal(s.in[1].Shape, []int64{int64(len(x.Shape)), 2}) ||
		slices.ContainsFunc(pads, func(size int64) bool { return size < 0 || size > math.MaxInt32 }) {
		return nil
	}
	shape := slices.Clone(x.Shape)
	for axis := range shape {
		shape[axis] += pads[2*axis] + pads[2*axis+1]
	}
	place := whole(shape)
	for axis, size := range x.Shape {
		place = place.part(axis, pads[2*axis], size)
	}
	return placed(shape, s.in[:1], []view{place})
}
