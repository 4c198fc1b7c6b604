package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The orders of a Transpose from NHWC to NCHW, and back.
var toChannelsFirst, toChannelsLast = []int64{0, 3, 1, 2}, []int64{0, 2, 3, 1}

func hasChannelsFirst(t Tensor) bool { return t.Text("data_format", "") == "NCHW" }

// recording annotates n with t's recorded shape, permuted by order unless that is nil, and returns n.
func recording(n *New, t Tensor, order []int64) *New {
	shape := t.RecordedShape()
	sizes := slices.Clone(shape)
	for i := 0; i < len(order) && len(order) == len(shape); i++ {
		sizes[i] = shape[order[i]]
	}
	recorded := tfpb.Shape(sizes)
	recorded.UnknownRank = shape == nil
	// TensorFlow refuses a node that has fewer shapes than outputs.
	others := map[string]int{"FusedBatchNorm": 4, "FusedBatchNormV2": 4, "FusedBatchNormV3": 5}[n.Op]
	all := append([]*tfpb.TensorShapeProto{recorded}, slices.Repeat([]*tfpb.TensorShapeProto{{UnknownRank: true}}, others)...)
	n.Attrs["_output_shapes"] = tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: all})
	return n
}

// backToFirst returns a replacement for the NCHW tensor t: a transpose of images, which computes it in NHWC.
func backToFirst(t Tensor, images *New) *New {
	return recording(inOrder(recording(images, t, toChannelsLast), toChannelsFirst...), t, nil)
}

// inLayoutOf returns a replacement for a stock node on x. build does the node's work in
// NHWC, and inLayoutOf adds transposes around that if the node uses NCHW.
func inLayoutOf(stock, x Tensor, build func(images Input) (*New, error)) (*New, error) {
	if !hasChannelsFirst(stock) {
		return build(x)
	}
	images, err := build(recording(inOrder(x, toChannelsLast...), x, toChannelsLast))
	if err != nil {
		return nil, err
	}
	return backToFirst(stock, images), nil
}

// towardsChannelsLast returns rules that move each transpose to NCHW past the steps after it, until it meets one
// that undoes it. Each move removes at least one transpose and adds at most one, so their number never grows.
func towardsChannelsLast() []rule {
	first := func(name string) Pattern { return Op("Transpose", Var(name), intsOf(toChannelsFirst...)) }
	x, y := first("x"), first("y")
	// moved builds a rule's replacement: the root's op applied to x, then the transpose.
	// change, if not nil, adapts the op to NHWC.
	moved := func(change func(m *Match, step *New) bool) func(*Match) (*New, error) {
		return func(m *Match) (*New, error) {
			step := copyNode(m.Root)
			step.Inputs[0] = m.Get("x")
			if change != nil && !change(m, step) {
				return nil, errShape
			}
			return backToFirst(m.Root, step), nil
		}
	}
	const arithmetic = "Add|AddV2|Mul|Sub|RealDiv"
	return []rule{
		{Op("Transpose", orShared(x), intsOf(toChannelsLast...)), func(m *Match) (*New, error) { return newNode("Identity", nil, asRank4(m.Get("x"))), nil }},
		{OneOf(Op("Elu|LeakyRelu|Relu|Relu6|Selu|Sigmoid|Softplus|Tanh", x), Op(fused.BiasActivation, x, zero)), moved(nil)},
		{OneOf(Op("BiasAdd", x, Any), batchNorm(x)).If(hasChannelsFirst), moved(func(_ *Match, step *New) bool {
			step.Attrs["data_format"] = tfpb.StringAttr("NHWC")
			return true
		})},
		{OneOf(Op(arithmetic, x, orShared(y)), Op(arithmetic, x.Shared(), y)), moved(func(m *Match, step *New) bool {
			step.Inputs = []Input{asRank4(m.Get("x")), asRank4(m.Get("y"))}
			return true
		})},
		{Op(arithmetic, x, Constant("c")), moved(func(m *Match, step *New) bool {
			shape := m.Get("c").ProvedShape()
			if step.Inputs[1] = m.Get("c"); len(shape) > 0 && len(shape) <= 4 {
				full := append(slices.Repeat([]int64{1}, 4-len(shape)), shape...)
				step.Inputs = []Input{asRank4(m.Get("x")), inOrder(withShape(m.Get("c"), full...), toChannelsLast...)}
			}
			return len(shape) <= 4
		})},
		{zeroPadded(x), moved(func(m *Match, step *New) bool {
			pads := padsOf(m.Get("pads"), 4)
			if pads != nil {
				step.Inputs[1] = intsOfShape(slices.Concat(pads[:2], pads[4:], pads[2:4]), 4, 2)
				step.Attrs["Tpaddings"] = tfpb.TypeAttr(tfpb.DataType_DT_INT64)
			}
			return pads != nil
		})},
		{Op("Mean", orShared(x), Any.If(areLastTwoAxes)), func(m *Match) (*New, error) {
			mean := copyNode(m.Root)
			mean.Inputs, mean.Attrs["Tidx"] = []Input{asRank4(m.Get("x")), vector(1, 2)}, tfpb.TypeAttr(tfpb.DataType_DT_INT64)
			if m.Root.Attr("keep_dims").GetB() {
				return backToFirst(m.Root, mean), nil
			}
			return mean, nil
		}},
	}
}

// intsOfShape returns a constant of type int64.
func intsOfShape(values []int64, shape ...int64) *New {
	constant := vector(values...)
	constant.Attrs["value"].GetTensor().TensorShape = tfpb.Shape(shape)
	return constant
}

func areLastTwoAxes(t Tensor) bool {
	axes := knownInts(t)
	slices.Sort(axes)
	return slices.Equal(axes, []int64{2, 3}) || slices.Equal(axes, []int64{-2, -1})
}

// asRank4 returns a tensor, behind a check of its rank unless that is proved.
func asRank4(t Tensor) Input {
	if len(t.ProvedShape()) == 4 {
		return t
	}
	return recording(newNode("EnsureShape", opdef.Attrs{"shape": tfpb.ShapeAttr(tfpb.Shape([]int64{-1, -1, -1, -1}))}, t), t, nil)
}
