package fused

import (
	"github.com/opbridge-go/opbridge/internal/op/addons"
	"github.com/opbridge-go/opbridge/internal/op/builder"
)

const activationAttr = "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'}"

func init() {
	define(builder.Def{
		Name:   BiasActivation,
		Doc:    "computes activation(x + bias), with the bias along the last axis.",
		Inputs: []string{"x: T", "bias: T"},
		Attrs:  []string{activationAttr},
		Shapes: []string{"x"},
	}, biasActivation)
}

func biasActivation(g *Graph, in []Value) Value {
	x, bias := in[0], in[1]
	requireScalarOr("bias", bias, last(x.Shape64()))
	return activate(g, x.Add(bias))
}

// activate applies the function that the attribute names.
func activate(g *Graph, x Value) Value {
	switch g.Text("activation") {
	case "relu":
		return x.Op("Relu")
	case "gelu":
		return addons.Gelu(x, false)
	case "gelu_tanh":
		return addons.Gelu(x, true)
	case "mish":
		return addons.Mish(x)
	case "relu6":
		return x.Op("Relu6")
	case "swish":
		return x.Mul(x.Op("Sigmoid"))
	case "hard_swish":
		return x.Mul(x.Add(3).Op("Relu6").Mul(1.0 / 6))
	case "sigmoid":
		return x.Op("Sigmoid")
	case "tanh":
		return x.Op("Tanh")
	}
	return x
}
