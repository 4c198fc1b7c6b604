package fuse

import "testing"

func TestCross(t *testing.T) {
	const crossed = "ScaleShift(layer, first, x)"
	check(t, `first := input(-1, 4); x := input(-1, 4); "layer = Opbridge>PackedDense() T=float32 parts=1"`, map[string]change{
		"as it is written":         {"y := AddV2(Mul(first, layer), x)", crossed},
		"the other way round":      {"y := AddV2(x, Mul(layer, first))", crossed},
		"with no layer":            {"y := AddV2(Mul(first, x), x)", stays},
		"its product is also read": {"product := Mul(first, layer); y := AddV2(product, x); z := Neg(product)", stays},
	}, Cross)
}
