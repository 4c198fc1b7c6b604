package fused_test

import (
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// window places a convolution or a pool. Each pair is for the height and the width.
type window struct {
	taps, strides, dilations [2]int64
	same                     bool
	paddings                 [4]int64
}

// square returns a window with SAME padding.
func square(taps, stride int64) window {
	return window{taps: [2]int64{taps, taps}, strides: [2]int64{stride, stride}, dilations: [2]int64{1, 1}, same: true}
}

// window draws one of the usual windows, or any.
func (s source) window() window {
	w := square(pick[int64](s, 1, 3, 3, 5), pick[int64](s, 1, 1, 2))
	w.same = s.IntN(2) == 0
	for i := range w.paddings {
		w.paddings[i] = pick[int64](s, 0, 0, 1, 1, 2, 6)
	}
	if s.IntN(2) == 0 {
		for i := range 2 {
			w.taps[i], w.strides[i], w.dilations[i] = 1+s.Int64N(7), pick[int64](s, 1, 1, 2, 3), pick[int64](s, 1, 1, 2, 3)
		}
	}
	return w
}

func (w window) extent(axis int) int64 { return (w.taps[axis]-1)*w.dilations[axis] + 1 }

// images draws a shape that the window fits, or nearly.
func (s source) images(w window, channels int64) []int64 {
	shape := []int64{s.size(1, 3), s.size(2, 9), s.size(4, 20), channels}
	for axis := 0; axis < 2 && !w.same; axis++ {
		shape[1+axis] += max(w.extent(axis)-1-w.paddings[2*axis]-w.paddings[2*axis+1], 0)
	}
	return shape
}

func ints(values ...int64) *tfpb.AttrValue {
	return tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: values})
}

func (w window) attrs() catalog.Attrs {
	padding := "EXPLICIT"
	if w.same {
		padding = "SAME"
	}
	return catalog.Attrs{
		"strides": ints(w.strides[:]...), "dilations": ints(w.dilations[:]...),
		"padding": tfpb.StringAttr(padding), "paddings": ints(w.paddings[:]...),
	}
}

// along returns how many outputs an axis of images has, and the padding before the first.
func (w window) along(images []int64, axis int) (outputs, before int64) {
	side, stride := images[1+axis], w.strides[axis]
	if w.same {
		outputs = (side + stride - 1) / stride
		return outputs, max((outputs-1)*stride+w.extent(axis)-side, 0) / 2
	}
	return (side + w.paddings[2*axis] + w.paddings[2*axis+1] - w.extent(axis) + stride) / stride, w.paddings[2*axis]
}

func (w window) result(images []int64, channels int64) []int64 {
	height, _ := w.along(images, 0)
	width, _ := w.along(images, 1)
	return []int64{images[0], height, width, channels}
}

// visit calls back with each tap of a position in the result that is inside the images, and the pixel that it reads.
func (w window) visit(images, position []int64, visit func(tap, pixel int64)) {
	_, top := w.along(images, 0)
	_, left := w.along(images, 1)
	for tap := range w.taps[0] * w.taps[1] {
		row := position[1]*w.strides[0] - top + tap/w.taps[1]*w.dilations[0]
		column := position[2]*w.strides[1] - left + tap%w.taps[1]*w.dilations[1]
		if row >= 0 && row < images[1] && column >= 0 && column < images[2] {
			visit(tap, (position[0]*images[1]+row)*images[2]+column)
		}
	}
}
