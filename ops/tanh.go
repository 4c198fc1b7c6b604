package ops

func init() {
	defineActivation(activation{
		name:  "Tanhshrink",
		doc:   "computes x − tanh(x).",
		value: func(_ *Graph, x Value) Value { return x.Sub(x.op("Tanh")) },
		slope: func(_ *Graph, x Value) Value { return x.op("Tanh").op("Square") },
	})
	defineActivation(activation{
		name:  "Lisht",
		doc:   "computes x·tanh(x).",
		value: func(_ *Graph, x Value) Value { return x.Mul(x.op("Tanh")) },
		slope: lishtSlope,
	})
}

// Past this magnitude the slope is exactly ±1, even in float64. Clamping there
// keeps ∞·0 out of the product.
const lishtSaturation = 40.0

// lishtSlope takes 1 − tanh²x as 4e/(1+e)², with e = exp(−2|x|), which does not cancel.
func lishtSlope(_ *Graph, x Value) Value {
	x = x.clamp(-lishtSaturation, lishtSaturation)
	e := x.op("Abs").Mul(-2).op("Exp")
	return x.op("Tanh").Add(x.Mul(4).Mul(e).Div(e.Add(1).op("Square")))
}
