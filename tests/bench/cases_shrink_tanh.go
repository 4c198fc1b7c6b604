package main

import (
	"strings"

	"github.com/opbridge-go/opbridge/ops"
)

func init() {
	beyond := func(g *ops.Graph, x, value ops.Value) ops.Value {
		return g.Op("SelectV2", g.Op("Greater", g.Op("Abs", x), 0.5), value, 0.0)
	}
	shrinkGrad := func(g *ops.Graph, in []ops.Value) ops.Value { return beyond(g, in[1], in[0]) }
	for _, c := range []benchCase{
		{name: "hardshrink", textbook: func(g *ops.Graph, in []ops.Value) ops.Value { return beyond(g, in[0], in[0]) }},
		{name: "hardshrink grad", textbook: shrinkGrad},
		{name: "softshrink", textbook: func(g *ops.Graph, in []ops.Value) ops.Value {
			return in[0].Sub(g.Op("Minimum", g.Op("Maximum", in[0], -0.5), 0.5))
		}},
		{name: "softshrink grad", textbook: shrinkGrad},
		{name: "tanhshrink", textbook: func(g *ops.Graph, in []ops.Value) ops.Value { return in[0].Sub(g.Op("Tanh", in[0])) }},
		{name: "tanhshrink grad", textbook: func(g *ops.Graph, in []ops.Value) ops.Value {
			return g.Op("Square", g.Op("Tanh", in[1])).Mul(in[0])
		}},
		{name: "lisht", textbook: func(g *ops.Graph, in []ops.Value) ops.Value { return in[0].Mul(g.Op("Tanh", in[0])) }},
		{name: "lisht grad", textbook: func(g *ops.Graph, in []ops.Value) ops.Value {
			t := g.Op("Tanh", in[1])
			return sech2(g, t).Mul(in[1]).Add(t).Mul(in[0])
		}},
	} {
		c.op = "Addons>" + strings.ToUpper(c.name[:1]) + strings.Replace(c.name[1:], " grad", "Grad", 1)
		cases = append(cases, activation(c, float32Type, bertSize))
	}
}
