package ops

// activation is an elementwise function and its gradient op.
type activation struct {
	name, doc string
	legacy    bool
	// attrs are those after T.
	attrs []string
	// value and slope return f(x) and f′(x). Half precision reaches them as float32.
	value, slope func(g *Graph, x Value) Value
	// masked says that slope returns a bool, which selects gradients instead of scaling them.
	masked bool
	former *former
}

func (a activation) backprops(g *Graph, gradients, x Value) Value {
	slope := a.slope(g, x.widened())
	if a.masked {
		return slope.keep(gradients)
	}
	return gradients.widened().Mul(slope).Cast(x.Type())
}

// keep returns x where v, of the same shape, is true, and 0 elsewhere. It avoids
// SelectV2, whose broadcasting truncates an empty tensor's dimensions to 32 bits.
func (v Value) keep(x Value) Value { return v.op("Select", x, x.op("ZerosLike")) }

func defineActivation(a activation) {
	attrs := append([]string{"T: {half, float, double}"}, a.attrs...)
	define(addon{doc: a.doc, legacy: a.legacy, former: a.former, Def: Def{
		Name:    a.name,
		Inputs:  []string{"features: T"},
		Outputs: []string{"activations: T"},
		Attrs:   attrs,
		Shapes:  []string{"features"},
		Compose: func(g *Graph, in []Value) []Value {
			return []Value{a.value(g, in[0].widened()).Cast(in[0].Type())}
		},
	}})
	doc := "multiplies gradients by the derivative of " + a.name + " at features."
	define(addon{doc: doc, legacy: a.legacy, former: a.former, Def: Def{
		Name:    a.name + "Grad",
		Inputs:  []string{"gradients: T", "features: T"},
		Outputs: []string{"backprops: T"},
		Attrs:   attrs,
		Shapes:  []string{"gradients"},
		Compose: func(g *Graph, in []Value) []Value {
			gradients, features := in[0].shape64(), in[1].shape64()
			g.Require(g.sameShape(gradients, features),
				"gradients and features must have the same shape, but have %v and %v", gradients, features)
			return []Value{a.backprops(g, in[0], in[1])}
		},
	}})
}
