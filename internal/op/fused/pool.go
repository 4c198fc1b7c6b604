package fused

import "github.com/opbridge-go/opbridge/internal/op/builder"

func init() {
	define(builder.Def{
		Name:   Pool,
		Doc:    "takes the largest or the mean of each window on NHWC images. Explicit padding is zeros, which count, unlike SAME.",
		Inputs: []string{"x: T"},
		Attrs:  []string{"reduction: {'max', 'mean'}", "size: list(int)", stridesAttr, paddingAttr, paddingsAttr},
		Shapes: []string{"?, ?, ?, ?"},
	}, pool)
}

func pool(g *Graph, in []Value) Value {
	x, size := in[0], steps(g, "size", 2, 1)
	g.Require(x.HasRank(4), "x must have shape [batch, height, width, channels], but has %v", x.Shape64())
	w := place(x, g.Const(builder.Int64, size), []int64{1, 1})
	channels := x.Dims64(4)[3]
	shape := w.result(channels)
	requireResult(shape)

	op, padding := "MaxPool", "VALID"
	if g.Text("reduction") == "mean" {
		op = "AvgPool"
	}
	if g.Text("padding") == "SAME" {
		padding, w.before, w.after = "SAME", w.before.Op("ZerosLike"), w.after.Op("ZerosLike")
	}
	wanted := elements(shape).AtMost(1)
	images := w.padded(wanted, channels.Mul(wanted).AtLeast(1))
	return images.Op(op, overImages("ksize", size), overImages("strides", w.strides), builder.With("padding", padding)).Op("Reshape", shape)
}
