package fuse

import (
	"strings"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// Swishes replaces swish and hard swish, and makes one node of a relu6 that is written as two.
func Swishes(r *Run) error {
	x, six := Var("x"), Number(6)
	// Accept the bound as either input of a Maximum or a Minimum. The order affects only the sign of a zero.
	bounded := func(op string, x, bound Pattern) Pattern { return OneOf(Op(op, x, bound), Op(op, bound, x)) }
	rectified := func(x Pattern) Pattern { return OneOf(Op("Relu", x), bounded("Maximum", x, zero)) }
	clipped := func(x, top Pattern) Pattern {
		return OneOf(bounded("Minimum", rectified(x), top), rectified(bounded("Minimum", x, top)))
	}
	shifted := Add(x, Number(3))
	hardSwish := OneOf(
		Product(1.0/6, x, OneOf(Op("Relu6", shifted), clipped(shifted, six))),
		Product(1, x, clipped(OneOf(Add(Product(1.0/6, x), Number(0.5)), Product(1.0/6, shifted)), one)),
	)
	relu6 := rule{clipped(x, six), func(m *Match) (*New, error) { return newNode("Relu6", nil, m.Get("x")), nil }}
	return r.fuse(
		fusion{kind: "swish", rules: []rule{activation(Product(1, x, Op("Sigmoid", Product(1, x))), "swish")}},
		fusion{kind: "hard swish", rules: []rule{activation(hardSwish, "hard_swish")}},
		fusion{rules: []rule{relu6}},
	)
}

// activated fits an activation of x that a fused op can absorb. activationOf returns its name.
func activated(x Pattern) Pattern {
	return OneOf(Op("Relu|Relu6|Sigmoid|Tanh", x), Op(fused.BiasActivation, x, zero))
}

func activationOf(t Tensor) string { return t.Text("activation", strings.ToLower(t.Op())) }

// isLinear reports whether a fused node has no activation.
func isLinear(t Tensor) bool { return t.Text("activation", "none") == "none" }
