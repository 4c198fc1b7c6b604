package match

import (
	"math"
	"slices"
)

// Product fits coefficient·factors[0]·factors[1]…, in any order and grouping. The
// coefficient may be spread over constants, divisions and negations, and a factor that
// recurs may be a square or a cube.
func Product(coefficient float64, factors ...Pattern) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		p := product{m, false, func(found float64) bool { return isNear(found, coefficient) && next() }}
		return p.fit([]Tensor{t}, factors, 1, maxExpansions)
	}
}

// Scaled is as Product for any finite coefficient, which it multiplies into Match.Scale.
func Scaled(factors ...Pattern) Pattern { return scaledBy(false, factors) }

// ScaledAsTraced is like Scaled, but the coefficient may come from a size that is
// recorded and not proved. The match then assumes that size.
func ScaledAsTraced(factors ...Pattern) Pattern { return scaledBy(true, factors) }

func scaledBy(guessing bool, factors []Pattern) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		p := product{m, guessing, func(found float64) bool {
			defer func(before float64) { m.Scale = before }(m.Scale)
			m.Scale *= found
			return math.Abs(m.Scale) <= math.MaxFloat32 && next()
		}}
		return p.fit([]Tensor{t}, factors, 1, maxExpansions)
	}
}

// maxExpansions bounds the nodes that one product is made of.
const maxExpansions = 5

type product struct {
	*Match
	guessing bool
	done     func(coefficient float64) bool
}

// fit matches each pending tensor to one of the factors, or multiplies it into the
// coefficient, or expands it into more tensors.
func (p product) fit(pending []Tensor, factors []Pattern, coefficient float64, expansions int) bool {
	if len(pending) == 0 {
		return len(factors) == 0 && p.done(coefficient)
	}
	t, rest := pending[0], pending[1:]
	e := evaluator{guessing: p.guessing}
	if value, ok := e.float(t); ok {
		return p.assuming(e.assumed, func() bool { return p.fit(rest, factors, coefficient*value, expansions) })
	}
	e = evaluator{guessing: p.guessing}
	if parts, by := e.expand(t.Source()); parts != nil && expansions > 0 && p.enter(t, func(Tensor) bool {
		return p.assuming(e.assumed, func() bool { return p.fit(append(parts, rest...), factors, coefficient*by, expansions-1) })
	}) {
		return true
	}
	for i, factor := range factors {
		others := func() bool { return p.fit(rest, slices.Concat(factors[:i], factors[i+1:]), coefficient, expansions) }
		if factor(p.Match, t, others) {
			return true
		}
	}
	return false
}

// expand returns the tensors and the constant whose product a node computes, or nil.
func (e *evaluator) expand(t Tensor) (parts []Tensor, coefficient float64) {
	x, y := t.Input(0), t.Input(1)
	switch t.Op() {
	case "Mul":
		return []Tensor{x, y}, 1
	case "Neg":
		return []Tensor{x}, -1
	case "Square":
		return []Tensor{x, x}, 1
	case "Pow":
		if power, ok := y.Float(); ok && (power == 2 || power == 3) {
			return slices.Repeat([]Tensor{x}, int(power)), 1
		}
	case "RealDiv", "Div":
		if divisor, ok := e.float(y); ok {
			return []Tensor{x}, 1 / divisor
		}
	}
	return nil, 0
}
