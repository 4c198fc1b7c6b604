package match

import (
	"math"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// A Pattern describes how a tensor is computed. It calls next for each way in which
// the tensor fits, until that returns true, and leaves the match as it found it.
type Pattern func(m *Match, t Tensor, next func() bool) bool

// Match is one way in which a tensor fits a pattern.
type Match struct {
	// Root is that tensor.
	Root Tensor
	// Scale is the product of the constants that Scaled has passed over.
	Scale float64

	bound []binding
	// middles holds the nodes that the pattern matched by op. Replace refuses unless it can remove them all but the root.
	middles []*graph.Node
	// assumed holds what a replacement needs, and nothing proves.
	assumed []assumption
}

type binding struct {
	name   string
	tensor Tensor
}

// Find calls accept for each way in which a tensor fits, until that returns true.
func (p Pattern) Find(t Tensor, accept func(*Match) bool) bool {
	m := &Match{Root: t, Scale: 1}
	return !t.isIdentity() && p(m, t, func() bool { return m.assuming(nil, func() bool { return accept(m) }) })
}

// Get returns the tensor that has a name in the pattern, or the zero Tensor.
func (m *Match) Get(name string) Tensor {
	for _, b := range m.bound {
		if b.name == name {
			return b.tensor
		}
	}
	return Tensor{}
}

// Middles returns the nodes that the pattern matched by op, including the root's.
func (m *Match) Middles() []*graph.Node { return slices.Clone(m.middles) }

// enter calls visit with the tensor behind any identities. While visit runs, that
// tensor's node and the identities count as middles.
func (m *Match) enter(t Tensor, visit func(Tensor) bool) bool {
	defer func(n int) { m.middles = m.middles[:n] }(len(m.middles))
	for i := 0; i < maxSteps && t.isIdentity(); i++ {
		m.middles, t = append(m.middles, t.Node()), t.Input(0)
	}
	m.middles = append(m.middles, t.Node())
	return t.Node() != nil && visit(t)
}

// Any fits every tensor.
var Any Pattern = func(_ *Match, t Tensor, next func() bool) bool { return t.Exists() && next() }

// Var fits any tensor, and names it. Wherever a name recurs, the tensor must be the same.
func Var(name string) Pattern { return Any.As(name) }

// As names the tensor that fits, as Var does.
func (p Pattern) As(name string) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		if known := m.Get(name); known.Exists() {
			return known.Source() == t.Source() && p(m, t, next)
		}
		defer func(n int) { m.bound = m.bound[:n] }(len(m.bound))
		m.bound = append(m.bound, binding{name, t})
		return p(m, t, next)
	}
}

// If fits only the tensors that pass a test, which sees them behind any identities.
func (p Pattern) If(test func(Tensor) bool) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool { return test(t.Source()) && p(m, t, next) }
}

// Shared lets the nodes that fit p have readers outside the match. A replacement keeps such nodes for those readers.
func (p Pattern) Shared() Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		before := len(m.middles)
		return p(m, t, func() bool {
			defer func(all []*graph.Node) { m.middles = all }(m.middles)
			m.middles = m.middles[:before:before]
			return next()
		})
	}
}

// OneOf tries patterns in order.
func OneOf(patterns ...Pattern) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		return slices.ContainsFunc(patterns, func(p Pattern) bool { return p(m, t, next) })
	}
}

// Depending chooses the pattern by the tensor behind any identities. With nil, nothing fits.
func Depending(choose func(Tensor) Pattern) Pattern {
	return func(m *Match, t Tensor, next func() bool) bool {
		p := choose(t.Source())
		return p != nil && p(m, t, next)
	}
}

var commutative = []string{"Add", "AddV2", "LogicalAnd", "Mul", "SquaredDifference"}

// Op fits the first output of a node that has one of some ops, as in "Add|AddV2", and
// whose inputs fit. It sees through identities, and tries both orders where they are equivalent.
func Op(ops string, inputs ...Pattern) Pattern {
	names := strings.Split(ops, "|")
	return func(m *Match, t Tensor, next func() bool) bool {
		source := t.Source()
		op := source.Op()
		if !slices.Contains(names, op) || source.inputCount() != len(inputs) || strings.HasPrefix(op, "FusedBatchNorm") && source.value.Index() != 0 {
			return false
		}
		return m.enter(t, func(t Tensor) bool {
			var from func(i int) bool
			from = func(i int) bool {
				if i == len(inputs) {
					return next()
				}
				return inputs[i](m, t.Input(i), func() bool { return from(i + 1) })
			}
			return from(0) || len(inputs) == 2 && slices.Contains(commutative, op) &&
				inputs[0](m, t.Input(1), func() bool { return inputs[1](m, t.Input(0), next) })
		})
	}
}

// Add fits a sum, in either order.
func Add(x, y Pattern) Pattern { return Op("Add|AddV2", x, y) }

// Scalar fits any float32 scalar that Tensor.Float can compute.
var Scalar = Any.If(func(t Tensor) bool {
	_, ok := t.Float()
	return ok
})

// isNear allows for the rounding of a few float32 operations.
func isNear(got, want float64) bool { return math.Abs(got-want) <= 3e-7*math.Abs(want) }

// Number fits a float32 scalar equal to want. A whole number must match exactly; any other may differ by rounding.
func Number(want float64) Pattern {
	return Any.If(func(t Tensor) bool {
		got, ok := t.Float()
		return ok && (got == want || want != math.Trunc(want) && isNear(got, want))
	})
}

// Int fits an integer scalar with a value.
func Int(want int64) Pattern {
	return Any.If(func(t Tensor) bool {
		got, known := t.Ints()
		return known && t.HasShape() && got[0] == want
	})
}

// Filled fits a float32 tensor, of any shape, that holds one value.
func Filled(value float64) Pattern {
	return Any.If(func(t Tensor) bool { return t.isFilledWith(value) })
}

// True fits the constant scalar.
var True = Any.If(func(t Tensor) bool {
	value, ok := t.constant(1)
	return ok && value.Type == tfpb.DataType_DT_BOOL && len(value.Shape) == 0 && value.Bits(0) != 0
})

// Weight fits a constant or a read of a variable, and names it.
func Weight(name string) Pattern { return Var(name).If(Tensor.IsWeight) }
