package random

import (
	"math"

	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Each layer is spelled in one of the ways that exporters have.

func (m *model) activation(x value) value {
	var y value
	switch m.IntN(5) {
	case 0:
		y = m.op("Mul", m.op("Mul", 0.5, x), m.op("Erfc", m.op("Mul", m.op("Neg", x), 1/math.Sqrt2)))
	case 1:
		y = m.op("Mul", x, m.op("Tanh", m.op("Softplus", x)))
	case 2:
		y = m.op("Mul", x, m.op("Sigmoid", x))
	default:
		y = m.op(pick(m, "Relu", "Relu6"), x)
	}
	return m.traced(y, x.shape...)
}

// channels returns a weight with a value for each channel of x.
func (m *model) channels(x value) value {
	return m.weight(1, pick(m, []int64{x.width()}, []int64{x.width()}, []int64{1, 1, x.width()})...)
}

// finish may add a bias and an activation.
func (m *model) finish(x value) value {
	switch m.IntN(3) {
	case 0:
		x = m.traced(m.op("BiasAdd", x, m.weight(1, x.width())), x.shape...)
	case 1:
		x = m.traced(m.op("AddV2", x, m.channels(x)), x.shape...)
	}
	if m.oneIn(3) {
		return m.activation(x)
	}
	return x
}

func (m *model) einsum(equation string, x, y value) value {
	return m.op("Einsum", x, y, text("equation", equation), number("N", 2))
}

func (m *model) dense(x value) value { return m.finish(m.product(x, pick[int64](m, 4, 4, 40))) }

func (m *model) product(x value, units int64) value {
	var y value
	switch weights := m.weight(x.width(), x.width(), units); m.IntN(6) {
	case 0:
		y = m.einsum(pick(m, "abc,cd->abd", "...c,cd->...d"), x, weights)
	case 1:
		y = m.op("BatchMatMulV2", x, weights)
	case 2:
		rows := m.op("MatMul", m.op("Reshape", x, []int64{-1, x.width()}), weights)
		y = m.op("Reshape", m.op("AddV2", rows, m.weight(1, 1, units)), m.pack(m.size(x, 0), m.size(x, 1), int(units)))
	default:
		sizes := func(axes ...int64) value {
			return m.node("GatherV2", m.op("Shape", x), axes, 0, typed("Tparams", int32Type), typed("Tindices", int32Type), typed("Taxis", int32Type))
		}
		leading := sizes(0, 1)
		rows := m.op("Reshape", m.op("Transpose", x, []int64{0, 1, 2}), m.pack(m.intOp("Prod", leading, 0), m.intOp("Prod", sizes(2), 0)))
		y = m.op("Reshape", m.op("MatMul", rows, weights), m.intOp("ConcatV2", leading, []int64{units}, 0, number("N", 2)))
	}
	return m.traced(y, x.withWidth(units)...)
}

func (m *model) norm(x value) value {
	const epsilon = 0.1
	axis := pick[int64](m, -1, 2, 2)
	meanOf := func(v value) value { return m.op("Mean", v, []int64{axis}, set("keep_dims", true)) }
	inverse := func(variance value) value { return m.op("Rsqrt", m.op("AddV2", variance, epsilon)) }
	var y value
	switch m.IntN(4) {
	case 0:
		mean := meanOf(x)
		scale := m.op("Mul", inverse(meanOf(m.op("SquaredDifference", x, mean))), m.channels(x))
		return m.traced(m.op("AddV2", m.op("Mul", x, scale), m.op("Sub", m.channels(x), m.op("Mul", mean, scale))), x.shape...)
	case 1:
		d := m.op("Sub", x, meanOf(x))
		y = m.op("Mul", d, inverse(m.op("Maximum", m.op("Sub", meanOf(m.op("Square", d)), m.op("Square", meanOf(d))), 0.0)))
	case 2:
		y = m.op("Mul", x, inverse(meanOf(m.op("Square", x))))
	default:
		count, none := m.intOp("Mul", m.size(x, 0), m.size(x, 1)), m.constant(m.normal(1, 0))
		rows := m.op("FusedBatchNormV3", m.op("Reshape", x, m.pack(1, count, m.size(x, 2), 1)),
			m.op("Fill", m.pack(count), 1.0), m.op("Fill", m.pack(count), 0.0), none, none,
			typed("U", float32Type), text("data_format", "NCHW"), opdef.Attrs{"epsilon": tfpb.FloatAttr(epsilon)})
		y = m.op("Reshape", rows, m.op("Shape", x))
	}
	for _, op := range []string{"Mul", "AddV2"} {
		if !m.oneIn(4) {
			y = m.op(op, m.traced(y, x.shape...), m.channels(x))
		}
	}
	return m.traced(y, x.shape...)
}

// The heads of an attention.
const heads, headSize = 2, 3

func (m *model) attention(x value) value {
	sources := x
	if m.oneIn(3) {
		sources = m.input(-1, -1, 4)
	}
	if m.oneIn(2) {
		return m.attentionByEinsums(x, sources)
	}
	swap, given := []int64{0, 2, 1, 3}, m.oneIn(3)
	split := func(from value) value {
		if given {
			return m.input(-1, heads, -1, headSize)
		}
		all := m.op("Reshape", m.finish(m.product(from, heads*headSize)), m.pack(m.size(from, 0), -1, heads, headSize))
		return m.traced(m.op("Transpose", all, swap), -1, heads, -1, headSize)
	}
	query, key, values := split(x), split(sources), split(sources)
	size := m.node("Cast", m.size(key, -1), typed("SrcT", int32Type), typed("DstT", float32Type))
	scores := m.op("RealDiv", m.op("BatchMatMulV2", query, key, set("adj_y", true)), m.op("Sqrt", size))
	y := m.op("BatchMatMulV2", m.softmax(scores), values)
	if m.oneIn(4) {
		return m.traced(m.op("Sum", y, 1), -1, -1, headSize)
	}
	y = m.op("Transpose", y, swap)
	merged := pick(m, m.pack(m.size(query, 0), -1, heads*headSize), m.pack(m.size(y, 0), m.size(y, 1), heads*headSize))
	return m.dense(m.traced(m.op("Reshape", y, merged), -1, -1, heads*headSize))
}

func (m *model) attentionByEinsums(x, sources value) value {
	split := func(from value) value {
		all := m.einsum("abc,cde->abde", from, m.weight(from.width(), from.width(), heads, headSize))
		return m.traced(m.op("AddV2", all, m.weight(1, heads, headSize)), -1, -1, heads, headSize)
	}
	scores := m.op("Mul", m.einsum("BTNH,BSNH->BNTS", split(x), split(sources)), 0.5)
	y := m.einsum("BNTS,BSNH->BTNH", m.softmax(scores), split(sources))
	return m.finish(m.traced(m.einsum("abcd,cde->abe", y, m.weight(heads*headSize, heads, headSize, 4)), -1, -1, 4))
}

// softmax may have a mask from an input, and may be causal.
func (m *model) softmax(scores value) value {
	const penalty = 3.0
	boolean := tfpb.DataType_DT_BOOL
	added := func(scores value) value {
		if m.oneIn(2) {
			return scores
		}
		return m.op("AddV2", scores, m.input(-1, 1, 1, -1))
	}
	switch m.IntN(4) {
	case 0:
		keep := m.traced(m.op("Greater", m.input(-1, 1, 1, -1), 0.0), -1, 1, 1, -1)
		return m.op("SelectV2", keep, m.op("Softmax", m.op("SelectV2", keep, scores, -penalty)), 0.0)
	case 1:
		scores = added(scores)
		all := func(shape value) value {
			return m.node("Fill", shape, m.constant(tensor.Tensor{Type: boolean, Data: []byte{1}}), typed("T", boolean))
		}
		band := m.node("MatrixBandPart", all(m.pack(m.size(scores, 2), m.size(scores, 3))), -1, 0, typed("T", boolean), typed("Tindex", int32Type))
		band = m.node("StridedSlice", band, make([]int64, 4), make([]int64, 4), []int64{1, 1, 1, 1},
			typed("T", boolean), typed("Index", int32Type), number("begin_mask", 12), number("end_mask", 12), number("new_axis_mask", 3))
		return m.op("Softmax", m.op("SelectV2", m.node("LogicalAnd", all(m.op("Shape", scores)), band), scores, -penalty))
	case 2:
		rows, columns := m.size(scores, 2), m.size(scores, 3)
		seen := m.intOp("GreaterEqual", m.intOp("ExpandDims", m.node("Range", 0, rows, 1), 1),
			m.intOp("AddV2", m.intOp("Sub", m.node("Range", 0, columns, 1), columns), rows))
		b := m.op("Reshape", m.node("Cast", seen, typed("SrcT", boolean), typed("DstT", float32Type)), m.pack(1, 1, rows, columns))
		scores = m.op("Sub", m.op("Mul", scores, b), m.op("Mul", penalty, m.op("Sub", 1.0, b)))
	}
	return m.op("Softmax", added(scores))
}

// window returns the attributes of a convolution or a pooling.
func (m *model) window(padding string) opdef.Attrs {
	stride := pick[int64](m, 1, 1, 2)
	return opdef.Attrs{"strides": intsAttr(1, stride, stride, 1), "padding": tfpb.StringAttr(padding)}
}

func (m *model) convolution(x value) value {
	side, units, window := pick[int64](m, 1, 3), pick[int64](m, 4, 4, 18), m.window("SAME")
	// The image is never smaller than the window, where oneDNN's result is undefined.
	if m.oneIn(3) {
		x, window = m.traced(m.op("Pad", x, m.integers([]int64{4, 2}, 0, 0, 1, 1, 0, 2, 0, 0)), x.shape...), m.window("VALID")
	}
	var y value
	if m.oneIn(3) {
		y = m.traced(m.op("DepthwiseConv2dNative", x, m.weight(side*side, side, side, x.width(), 1), window), x.shape...)
	} else {
		y = m.traced(m.op("Conv2D", x, m.weight(side*side*x.width(), side, side, x.width(), units), window), x.withWidth(units)...)
	}
	if m.oneIn(2) {
		y = m.batchNorm(y)
	}
	return m.finish(y)
}

func (m *model) batchNorm(x value) value {
	each := func() value { return m.variable(m.normal(1, x.width()), false) }
	scale, variance := m.weight(1, x.width()), m.op("Square", m.weight(1, x.width()))
	y := m.op("FusedBatchNormV3", x, scale, each(), each(), variance, typed("U", float32Type),
		set("is_training", false), opdef.Attrs{"epsilon": tfpb.FloatAttr(0.5)})
	return m.traced(m.op("Identity", y), x.shape...)
}

func (m *model) pooling(x value) value {
	if m.oneIn(3) {
		gate := m.traced(m.op("Mean", x, []int64{1, 2}, set("keep_dims", true)), -1, 1, 1, x.width())
		return m.traced(m.op("Mul", x, m.op("Sigmoid", gate)), x.shape...)
	}
	return m.traced(m.op(pick(m, "MaxPool", "AvgPool"), x, m.window("SAME"), opdef.Attrs{"ksize": intsAttr(1, 2, 2, 1)}), x.shape...)
}
