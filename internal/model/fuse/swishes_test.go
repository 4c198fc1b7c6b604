package fuse

import "testing"

func TestSwishes(t *testing.T) {
	const swish, hard = "BiasActivation(x, 0, activation=swish)", "BiasActivation(x, 0, activation=hard_swish)"
	check(t, "x := input(-1, 4); z := input(-1, 4)", map[string]change{
		"swish":              {"y := Mul(x, Sigmoid(x))", swish},
		"with a beta of 1":   {"y := Mul(x, Sigmoid(Mul(1, x)))", swish},
		"with another":       {"y := Mul(x, Sigmoid(Mul(1.702, x)))", stays},
		"a gate":             {"y := Mul(x, Sigmoid(z))", stays},
		"hard, by a product": {"y := Mul(x, Mul(Relu6(AddV2(x, 3)), 0.16666667))", hard},
		"hard, by division":  {"y := RealDiv(Mul(x, Relu6(AddV2(x, 3))), 6)", hard},
		"hard, clipped":      {"y := Mul(x, Maximum(Minimum(AddV2(RealDiv(x, 6), 0.5), 1), 0))", hard},
		"hard, too steep":    {"y := Mul(x, Maximum(Minimum(AddV2(Mul(x, 0.2), 0.5), 1), 0))", stays},
		"relu6, clipped":     {"y := Maximum(Minimum(x, 6), 0)", "Relu6(x)"},
		"relu6, after relu":  {"y := Minimum(6, Relu(x))", "Relu6(x)"},
		"another bound":      {"y := Minimum(Relu(x), 5)", stays},
	}, Swishes)
}
