package fuse

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Neighbours merges into each fused node the steps before and after it that its op can do.
func Neighbours(r *Run) error {
	rules := slices.Concat(afterAttention(), afterDense(), beforeActivation(), aroundLayerNorm())
	for i := range rules {
		rules[i].build = unguarded(rules[i].build)
	}
	return r.fuse(fusion{rules: rules})
}

// unguarded wraps build to refuse a match that has assumptions, since merging one step is not worth the cost of a guard.
func unguarded(build func(*Match) (*New, error)) func(*Match) (*New, error) {
	return func(m *Match) (*New, error) {
		with, err := build(m)
		if m.Assumes() {
			return nil, errShape
		}
		return with, err
	}
}

var zero, one = Number(0), Number(1)

// node fits a fused node, and names it "node".
func node(op string, inputs ...Pattern) Pattern { return Op(op, inputs...).As("node") }

// grown returns a copy of the node named "node", with some inputs replaced. inputs maps
// an input's index to a name in the match.
func grown(m *Match, inputs map[int]string) *New {
	with := copyNode(m.Get("node").Source())
	for i, name := range inputs {
		with.Inputs[i] = m.Get(name)
	}
	return with
}

// biased fits x plus a tensor named "bias", whose shape the caller must check.
func biased(x Pattern) Pattern {
	lastAxis := func(t Tensor) bool { return t.Text("data_format", "NHWC") == "NHWC" }
	return OneOf(Op("BiasAdd", x, Var("bias")).If(lastAxis).As("BiasAdd"), Add(x, Var("bias")))
}

// fusesItsBias reports whether TensorFlow or oneDNN adds a bias to a tensor while computing it, which costs less.
func fusesItsBias(t Tensor) bool {
	return slices.Contains([]string{"Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul"}, t.Op())
}

var unbiased = Var("x").If(func(t Tensor) bool { return !fusesItsBias(t) })

func afterAttention() []rule {
	attention := node(fused.Attention, Any, Any, Any, Any).If(func(t Tensor) bool { return t.Text("output_layout", tokensFirst) == tokensFirst })
	merged := func(m *Match) *New {
		with := grown(m, nil)
		with.Attrs["output_layout"] = tfpb.StringAttr("BTF")
		return with
	}
	overHeads := Op("Einsum", attention, Weight("weights")).If(func(t Tensor) bool { return summedAxes(t) == 2 })
	return []rule{
		{Op("Reshape", attention, Any), func(m *Match) (*New, error) {
			sizes := m.Get("node").ProvedLast(4)
			if result, _ := m.Root.ProvedSizes(); !graph.SameSizes(result, []graph.Size{sizes[0], sizes[1], graph.Product(sizes[2:]...)}) {
				return nil, errShape
			}
			return merged(m), nil
		}},
		{overHeads, func(m *Match) (*New, error) {
			x, weights, _ := equation(m.Root)
			heads, _ := graph.Numbers(m.Get("node").ProvedLast(2))
			shape := m.Get("weights").ProvedShape()
			if len(x) != 4 || strings.Contains(x, ".") || len(shape) != len(weights) || slices.Contains(shape, -1) || !slices.Equal(heads, shape[:2]) {
				return nil, errShape
			}
			return newDense(merged(m), withShape(m.Get("weights"), append([]int64{shape[0] * shape[1]}, shape[2:]...)...)), nil
		}},
	}
}

func afterDense() []rule {
	dense := func(bias Pattern) Pattern {
		return node(fused.Dense, Any, Var("weights"), bias).If(func(t Tensor) bool { return t.Text("activation", "none") == "none" })
	}
	return []rule{
		{biased(dense(zero)), takeDenseBias},
		{OneOf(Op("Relu", dense(Any)), Op(fused.BiasActivation, dense(Any), zero)), func(m *Match) (*New, error) {
			with := grown(m, nil)
			with.Attrs["activation"] = tfpb.StringAttr(m.Root.Text("activation", "relu"))
			return with, nil
		}},
		{Op("Reshape", node(fused.Dense, Any, Constant("weights"), Constant("bias")), Any), splitUnits},
	}
}

func takeDenseBias(m *Match) (*New, error) {
	with, weights := grown(m, nil), m.Get("weights").ProvedShape()
	result, _ := m.Get("node").ProvedSizes()
	// A BiasAdd checks the length of its bias as the fused op does.
	if m.Get("BiasAdd").Exists() {
		if len(weights) != 2 || len(result) < 2 {
			return nil, errShape
		}
		with.Inputs[2] = m.Get("bias").Ensured(-1)
		return with, nil
	}
	fits := len(weights) >= 2
	if fits {
		with.Inputs[2], fits = assumeTrailing(m, m.Get("bias"), len(result), weights[1:]...)
	}
	if !fits {
		return nil, errShape
	}
	return with, nil
}

// splitUnits absorbs a Reshape that only splits a dense layer's last axis, as into heads, by giving the weights that shape.
func splitUnits(m *Match) (*New, error) {
	before, ranked := m.Get("node").ProvedSizes()
	after, _ := m.Root.ProvedSizes()
	weights, leading := m.Get("weights").ProvedShape(), len(before)-1
	if !ranked || len(weights) != 2 || len(after) <= len(before) || !graph.SameSizes(before[:leading], after[:leading]) {
		return nil, errShape
	}
	units, fixed := graph.Numbers(after[leading:])
	if !fixed || graph.Product(after[leading:]...) != graph.Fixed(weights[1]) {
		return nil, errShape
	}
	with := grown(m, nil)
	with.Inputs[1] = withShape(m.Get("weights"), append(weights[:1], units...)...)
	if bias := m.Get("bias"); !bias.HasShape() {
		with.Inputs[2] = withShape(bias, units...)
	}
	return with, nil
}

func beforeActivation() []rule {
	// oneDNN also fuses a MatMul with its bias, and is faster where the sums are short.
	const leastTerms = 32
	product := matMul(Var("x"), Weight("weights").If(func(t Tensor) bool {
		return len(t.RecordedShape()) == 2 && t.RecordedShape()[0] >= leastTerms && !isNarrow(t)
	}))
	return []rule{
		{Op(fused.BiasActivation, OneOf(biased(product), product), zero), func(m *Match) (*New, error) {
			weights := m.Get("weights")
			with := newDense(m.Get("x").Ensured(-1, -1), weights.Ensured(-1, -1))
			with.Attrs["activation"] = m.Root.Attr("activation")
			switch bias := m.Get("bias"); {
			case m.Get("BiasAdd").Exists():
				with.Inputs[2] = bias.Ensured(-1)
			case bias.Exists() && weights.HasShape(weights.RecordedShape()...) && bias.HasShape(weights.LastSize()):
				with.Inputs[2] = bias
			case bias.Exists():
				return nil, errShape
			}
			return with, nil
		}},
		{node(fused.BiasActivation, biased(unbiased), zero), takeBias},
	}
}

// takeBias merges the addition of a bias into a fused op whose first two inputs are x and bias.
func takeBias(m *Match) (*New, error) {
	if m.Get("x").ProvedLast(1) == nil {
		return nil, errShape
	}
	with, err := takePerChannel(1, "bias")(m)
	if err == nil {
		with.Inputs[0] = m.Get("x")
	}
	return with, err
}

// takePerChannel returns a builder that makes the named tensor the node's given input.
// The tensor must be a scalar, or have one value for each index along x's last axis.
func takePerChannel(input int, name string) func(*Match) (*New, error) {
	return func(m *Match) (*New, error) {
		t, x := m.Get(name), m.Get("x")
		with, fits := grown(m, nil), false
		with.Inputs[input], fits = assumePerChannel(m, t, x)
		// A BiasAdd fails unless x has at least two axes and the bias matches its last. Merge it only if that is sure.
		if !fits || m.Get("BiasAdd").Exists() && (len(t.ProvedShape()) != 1 || x.ProvedLast(2) == nil || !m.AssumeSize(x, -1, t.ProvedShape()[0])) {
			return nil, errShape
		}
		return with, nil
	}
}

func aroundLayerNorm() []rule {
	x := Var("x")
	return []rule{
		{Op("Mul", node(fused.LayerNorm, x, Any, Any, one, zero), Var("gain")), takePerChannel(3, "gain")},
		{biased(node(fused.LayerNorm, x, Any, Any, Any, zero)), takePerChannel(4, "bias")},
		{node(fused.LayerNorm, biased(unbiased), zero, zero, Any, Any), takeBias},
		{node(fused.LayerNorm, Add(x, Var("residual")), zero, zero, Any, Any), func(m *Match) (*New, error) {
			channels, residual := m.Get("x").ProvedLast(1), m.Get("residual")
			if channels == nil || !graph.SameSizes(channels, residual.ProvedLast(1)) || len(residual.ProvedShape()) == 1 {
				return nil, errShape
			}
			return grown(m, map[int]string{0: "x", 2: "residual"}), nil
		}},
		{node(fused.LayerNorm, biased(unbiased), zero, Any, Any, Any), takeBias},
		// The biased term may be the residual input. Addition commutes, so swap the two.
		{node(fused.LayerNorm, Var("residual"), zero, biased(unbiased), Any, Any), func(m *Match) (*New, error) {
			with, err := takeBias(m)
			if err == nil {
				with.Inputs[2] = m.Get("residual")
			}
			return with, err
		}},
	}
}
