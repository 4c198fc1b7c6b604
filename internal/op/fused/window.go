package fused

import (
	"math"
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

// MaxStep is the most that a stride, a dilation, a padding or the side of a pool may be.
const MaxStep = 65536

// The attributes that place a window on images. Unless padding is SAME, paddings
// gives the zeros at the top, bottom, left and right.
const (
	stridesAttr   = "strides: list(int) = [1, 1]"
	dilationsAttr = "dilations: list(int) = [1, 1]"
	paddingAttr   = "padding: {'SAME', 'EXPLICIT'} = 'EXPLICIT'"
	paddingsAttr  = "paddings: list(int) = [0, 0, 0, 0]"
)

// steps returns a list attribute. It refuses one that is not count numbers, each from least to MaxStep.
func steps(g *Graph, name string, count int, least int64) []int64 {
	values := g.Ints(name)
	if len(values) != count || slices.Min(values) < least || slices.Max(values) > MaxStep {
		g.Refuse("%s must be %d numbers from %d to %d, but is %v", name, count, least, MaxStep, values)
	}
	return values
}

// window describes how a sliding window is placed on the images x. Each vector has a height and a width.
type window struct {
	x                  Value
	strides, dilations []int64
	// extent is the pixels that one window spans, and outputs is the number of window positions.
	extent, outputs Value
	before, after   Value
}

// place works out the padding and outputs for a window on x, which has rank 4. taps is the filter's height and width,
// each at least 1.
func place(x, taps Value, dilations []int64) window {
	g := x.Graph()
	w := window{x: x, strides: steps(g, "strides", 2, 1), dilations: dilations}
	paddings := steps(g, "paddings", 4, 0)
	sides := from(first(x.Shape64(), 3), 1)
	g.Require(sides.Op("LessEqual", math.MaxInt32).Op("All", 0), "images of shape %v are too large", x.Shape64())
	w.extent = taps.Sub(1).Mul(dilations).Add(1)
	if g.Text("padding") == "SAME" {
		w.outputs = sides.Add(w.strides).Sub(1).Op("FloorDiv", w.strides)
		lacking := w.outputs.Sub(1).Mul(w.strides).Add(w.extent).Sub(sides).AtLeast(0)
		w.before = lacking.Op("FloorDiv", 2)
		w.after = lacking.Sub(w.before)
		return w
	}
	w.before = g.Const(builder.Int64, []int64{paddings[0], paddings[2]})
	w.after = g.Const(builder.Int64, []int64{paddings[1], paddings[3]})
	// As in TensorFlow, a window that is too large by less than two strides gives no outputs, and no error.
	room := sides.Add(w.before).Add(w.after).Sub(w.extent).Add(w.strides)
	g.Require(room.Add(w.strides).Op("Greater", 0).Op("All", 0), "a window of %v does not fit x, of shape %v", taps, x.Shape64())
	w.outputs = room.AtLeast(0).Op("FloorDiv", w.strides)
	return w
}

// result returns the shape of the result.
func (w window) result(channels Value) Value {
	return join(join(first(w.x.Shape64(), 1), w.outputs), w.x.Graph().Vector(channels))
}

// padded returns x with its padding, for a stock op to use with VALID. wanted is 1 if the result has elements, and
// channels must then be x's. If wanted is 0, it returns a batch of zero images, each the size of one window, since
// stock ops can abort on other empty shapes.
func (w window) padded(wanted, channels Value) Value {
	g, dims := w.x.Graph(), w.x.Dims64(4)
	x := w.x.Cropped(dims[0].Mul(wanted), dims[1].Mul(wanted), dims[2].Mul(wanted), channels)
	after := wanted.Equals(1).Choose(w.after, w.extent)
	around := func(v Value) Value {
		return v.Grown(0, 1, 1).Op("Pad", g.Const(builder.Int64, []int{1, 0}).Reshape(1, 2))
	}
	return x.Op("Pad", g.Op("Pack", []Value{around(w.before.Mul(wanted)), around(after)}, builder.With("axis", 1)))
}

// overImages returns an attribute of a stock op, from its values for the height and the width.
func overImages(name string, values []int64) builder.Attr {
	return builder.With(name, []int64{1, values[0], values[1], 1})
}
