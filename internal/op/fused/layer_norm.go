package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

func init() {
	define(builder.Def{
		Name: LayerNorm,
		Doc: "normalises x + bias + residual over the last axis, multiplies by gain, and adds offset. " +
			"Without centre it leaves the mean in, as RMS norm does.",
		Inputs:     []string{"x: T", "bias: T", "residual: T", "gain: T", "offset: T"},
		Attrs:      []string{"epsilon: float", "centre: bool = true"},
		LaterAttrs: []string{"centre"},
		Shapes:     []string{"*"}, // x may be broadcast to the residual
	}, layerNorm)
}

func layerNorm(g *Graph, in []Value) Value {
	x, bias, residual, gain, offset := in[0], in[1], in[2], in[3], in[4]
	g.Require(x.Op("Rank").Op("Greater", 0), "x must have rank 1 or more, but is a scalar")
	channels := from(x.Shape64(), -1)
	requireScalarOr("bias", bias, channels)
	requireScalarOr("gain", gain, channels)
	requireScalarOr("offset", offset, channels)
	shape, broadcasts := broadcast(x.Shape64(), residual.Shape64())
	g.Require(broadcasts.And(residual.HasRank(0).Or(g.SameShape(last(residual.Shape64()), channels))),
		"residual must be a scalar, or broadcast against x and share its last dimension, but they have shapes %v and %v",
		residual.Shape64(), x.Shape64())
	requireResult(shape)

	width := elements(channels)
	rows := x.Add(bias).Add(residual).Reshape(elements(shape).Op("FloorDiv", width.AtLeast(1)), width)
	mean := func(v Value) Value { return v.Op("Mean", 1, builder.With("keep_dims", true)) }
	deviations := rows
	if g.Bool("centre") {
		// If the mean is far larger than the spread, its rounding error may be too. The mean of the deviations is that
		// error, so it is subtracted as well.
		deviations = rows.Sub(mean(rows))
		deviations = deviations.Sub(mean(deviations))
	}
	scale := mean(deviations.Op("Square")).Add(g.Float("epsilon")).Op("Rsqrt")
	return deviations.Mul(scale).Mul(gain).Add(offset).Op("Reshape", shape)
}
