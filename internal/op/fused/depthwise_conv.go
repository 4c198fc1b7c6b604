package fused

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/builder"
)

func init() {
	define(builder.Def{
		Name: DepthwiseConv,
		Doc: "convolves each channel of NHWC images alone, as DepthwiseConv2dNative does, adds bias, and applies the activation. " +
			"weights has shape [rows, columns, C, M], or [rows, columns, C·M] for any C that x has.",
		Inputs: []string{"x: T", "weights: T", "bias: T"},
		Attrs:  []string{stridesAttr, dilationsAttr, paddingAttr, paddingsAttr, activationAttr + " = 'none'"},
		Shapes: []string{"?, ?, ?, ?"},
	}, depthwiseConv)
}

func depthwiseConv(g *Graph, in []Value) Value {
	x, weights, bias := in[0], in[1], in[2]
	given, dims := elements(last(x.Shape64())), from(weights.Shape64(), 2)
	channels := elements(dims)
	multiplier := channels.Op("FloorDiv", given.AtLeast(1))
	fits := multiplier.Mul(given).Equals(channels).And(weights.HasRank(3).Or(g.SameShape(dims, g.Vector(given, multiplier))))
	g.Require(x.HasRank(4).And(builder.Presence(weights).Equals(1)).And(fits),
		"x must have shape [batch, height, width, C], and weights some elements in [rows, columns, C, M] or [rows, columns, C * M], "+
			"but they have %v and %v", x.Shape64(), weights.Shape64())
	requireScalarOr("bias", bias, g.Vector(channels))
	taps := first(weights.Shape64(), 2)
	w := place(x, taps, steps(g, "dilations", 2, 1))
	shape := w.result(channels)
	requireResult(shape)

	wanted := elements(shape).AtMost(1)
	images, filters := w.padded(wanted, given), weights.Op("Reshape", join(taps, g.Vector(given, multiplier)))
	convolve := func(images Value, strides []int64) Value {
		return g.Op("DepthwiseConv2dNative", images, filters, overImages("strides", strides), builder.With("padding", "VALID"))
	}
	finish := func(sums Value) Value {
		// oneDNN gives an empty result the wrong channels.
		return activate(g, sums.Reshape(sums.Size64().Op("FloorDiv", channels), channels).Add(bias)).Op("Reshape", shape)
	}
	ones := []int64{1, 1}
	if w.strides[0] == w.strides[1] && slices.Equal(w.dilations, ones) {
		return finish(convolve(images, w.strides))
	}
	// The stock op needs equal strides on both axes, and without oneDNN ignores dilations. So dilate with
	// SpaceToBatchND, convolve at stride 1, and apply the strides with a slice.
	spare := from(first(images.Shape64(), 3), 1).Op("Neg").Op("FloorMod", w.dilations)
	atEnd := g.Op("Pack", []Value{spare.Op("ZerosLike"), spare}, builder.With("axis", 1))
	every := convolve(images.Op("SpaceToBatchND", w.dilations, atEnd), ones).Op("BatchToSpaceND", w.dilations, atEnd)
	return finish(every.Op("StridedSlice", []int{0, 0, 0}, []int{0, 0, 0}, []int64{1, w.strides[0], w.strides[1]}, builder.With("end_mask", 7)))
}
