package ops

// activation is an elementwise function and its gradient op.
type activation struct {
	name, doc string
	legacy    bool
	// attrs are those after T.
	attrs []string
	// value and slope return f(x) and f′(x). Half precision reaches them as float32.
	value, slope func(g *Graph, x Value) Value
}

func defineActivation(a activation) {
	attrs := append([]string{"T: {half, float, double}"}, a.attrs...)
	define(addon{doc: a.doc, legacy: a.legacy, Def: Def{
		Name:    a.name,
		Inputs:  []string{"features: T"},
		Outputs: []string{"activations: T"},
		Attrs:   attrs,
		Shapes:  []string{"features"},
		Compose: func(g *Graph, in []Value) []Value {
			return []Value{a.value(g, in[0].widened()).Cast(in[0].Type())}
		},
	}})
	define(addon{doc: "multiplies gradients by the derivative of " + a.name + " at features.", legacy: a.legacy, Def: Def{
		Name:    a.name + "Grad",
		Inputs:  []string{"gradients: T", "features: T"},
		Outputs: []string{"backprops: T"},
		Attrs:   attrs,
		Shapes:  []string{"features"},
		Compose: func(g *Graph, in []Value) []Value {
			gradients, features := in[0].shape(), in[1].shape()
			g.Require(g.sameShape(gradients, features),
				"gradients and features must have the same shape, but have %v and %v", gradients, features)
			return []Value{in[0].widened().Mul(a.slope(g, in[1].widened())).Cast(in[0].Type())}
		},
	}})
}
