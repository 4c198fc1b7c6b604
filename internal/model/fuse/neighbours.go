package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Neighbours grows each fused node by the steps before and after it that its op can take on.
func Neighbours(r *Run) error {
	return r.fuse(fusion{rules: slices.Concat(afterAttention(), afterDense(), beforeActivation(), aroundLayerNorm())})
}

var zero, one = Number(0), Number(1)

// node fits a fused node, and names it "node".
func node(op string, inputs ...Pattern) Pattern { return Op(op, inputs...).As("node") }

// grown returns the node named "node", with named tensors in place of some of its inputs.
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
	return OneOf(Op("BiasAdd", x, Var("bias")).If(lastAxis), Add(x, Var("bias")))
}

// fusesItsBias reports whether TensorFlow or oneDNN adds a bias to a tensor while computing it, which costs less.
func fusesItsBias(t Tensor) bool {
	return slices.Contains([]string{"Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul"}, t.Op())
}

var unbiased = Var("x").If(func(t Tensor) bool { return !fusesItsBias(t) })

func afterAttention() []rule {
	attention := func(layout string) Pattern {
		return node(fused.Attention, Any, Any, Any, Any).If(func(t Tensor) bool { return t.Text("output_layout", tokensFirst) == layout })
	}
	withLayout := func(m *Match, layout string) *New {
		with := grown(m, nil)
		with.Attrs["output_layout"] = tfpb.StringAttr(layout)
		return with
	}
	swapsMiddle := Any.If(func(t Tensor) bool {
		order, _ := t.Ints()
		return slices.Equal(order, []int64{0, 2, 1, 3})
	})
	overHeads := Op("Einsum", attention(tokensFirst), Weight("weights")).If(func(t Tensor) bool { return summedAxes(t) == 2 })
	return []rule{
		{Op("Transpose", attention(headsFirst), swapsMiddle), func(m *Match) (*New, error) { return withLayout(m, tokensFirst), nil }},
		{overHeads, func(m *Match) (*New, error) {
			shape := m.Get("weights").RecordedShape()
			if len(shape) < 3 || slices.Contains(shape, -1) {
				return nil, errShape
			}
			return newDense(withLayout(m, "BTF"), reshaped(m.Get("weights"), append([]int64{shape[0] * shape[1]}, shape[2:]...))), nil
		}},
	}
}

func reshaped(t Tensor, shape []int64) *New {
	return &New{Op: "Reshape", Inputs: []Input{t, vector(shape...)}, Attrs: map[string]*tfpb.AttrValue{
		"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "Tshape": tfpb.TypeAttr(tfpb.DataType_DT_INT64),
		"_output_shapes": tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShapeProto{tfpb.Shape(shape)}}),
	}}
}

func afterDense() []rule {
	dense := func(bias Pattern) Pattern {
		return node(fused.Dense, Any, Var("weights"), bias).If(func(t Tensor) bool { return t.Text("activation", "none") == "none" })
	}
	return []rule{
		{biased(dense(zero)), func(m *Match) (*New, error) {
			if shape := m.Get("weights").RecordedShape(); len(shape) < 2 || !m.Get("bias").HasShape(shape[1:]...) {
				return nil, errShape
			}
			return grown(m, map[int]string{2: "bias"}), nil
		}},
		{OneOf(Op("Relu", dense(Any)), Op(fused.BiasActivation, dense(Any), zero)), func(m *Match) (*New, error) {
			with := grown(m, nil)
			with.Attrs["activation"] = tfpb.StringAttr(m.Root.Text("activation", "relu"))
			return with, nil
		}},
	}
}

func beforeActivation() []rule {
	// oneDNN also fuses a MatMul with its bias, and is faster where the sums are short.
	const leastTerms = 32
	product := matMul(Var("x"), Weight("weights").If(func(t Tensor) bool {
		return len(t.RecordedShape()) == 2 && t.RecordedShape()[0] >= leastTerms && !isNarrow(t)
	}))
	return []rule{
		{Op(fused.BiasActivation, OneOf(biased(product), product), zero), func(m *Match) (*New, error) {
			if bias := m.Get("bias"); bias.Exists() && !bias.HasShape(m.Get("weights").LastSize()) {
				return nil, errShape
			}
			with := newDense(m.Get("x"), m.Get("weights"))
			with.Inputs[2], with.Attrs["activation"] = orScalar(m, "bias", 0), m.Root.Attr("activation")
			return with, nil
		}},
		{node(fused.BiasActivation, biased(unbiased), zero), takeBias},
	}
}

// takeBias is for the ops whose first inputs are x and bias.
func takeBias(m *Match) (*New, error) {
	if !m.Get("bias").HasShape(m.Get("x").LastSize()) {
		return nil, errShape
	}
	return grown(m, map[int]string{0: "x", 1: "bias"}), nil
}

func aroundLayerNorm() []rule {
	x := Var("x")
	perChannel := func(input int, name string) func(*Match) (*New, error) {
		return func(m *Match) (*New, error) {
			if !isPerChannel(m.Get(name), m.Get("x")) {
				return nil, errShape
			}
			return grown(m, map[int]string{input: name}), nil
		}
	}
	return []rule{
		{Op("Mul", node(fused.LayerNorm, x, Any, Any, one, zero), Var("gain")), perChannel(3, "gain")},
		{biased(node(fused.LayerNorm, x, Any, Any, Any, zero)), perChannel(4, "bias")},
		{node(fused.LayerNorm, biased(unbiased), zero, zero, Any, Any), takeBias},
		{node(fused.LayerNorm, Add(x, Var("residual")), zero, zero, Any, Any), func(m *Match) (*New, error) {
			channels := m.Get("x").LastSize()
			if channels < 0 || m.Get("residual").LastSize() != channels || m.Get("residual").HasShape(channels) {
				return nil, errShape
			}
			return grown(m, map[int]string{0: "x", 2: "residual"}), nil
		}},
		{node(fused.LayerNorm, biased(unbiased), zero, Any, Any, Any), takeBias},
		// The sum of the two is the same in either order.
		{node(fused.LayerNorm, Var("residual"), zero, biased(unbiased), Any, Any), func(m *Match) (*New, error) {
			with, err := takeBias(m)
			if err == nil {
				with.Inputs[2] = m.Get("residual")
			}
			return with, err
		}},
	}
}
