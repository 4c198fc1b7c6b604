package fuse

import (
	"cmp"
	"errors"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var (
	errAxis     = errors.New("it normalises over more than the last axis, or over another")
	errVariance = errors.New("its variance is not computed or used in a way that opbridge knows")
)

// LayerNorm replaces layer norm, and RMS norm, which does not subtract the mean.
// Neighbours later merges in the steps before either.
func LayerNorm(r *Run) error {
	x, gain, offset := Var("x"), Var("gain"), Var("offset")
	meanOf := func(p Pattern) Pattern {
		return Op("Mean", p, Any).If(func(t Tensor) bool { return t.Attr("keep_dims").GetB() })
	}
	squared := func(p Pattern) Pattern { return Product(1, p, p) }
	mean := meanOf(x).As("mean")
	deviation := Op("Sub", x, mean)
	variance := meanOf(OneOf(Op("SquaredDifference", x, mean), squared(deviation)))
	// TensorFlow 2.22 corrects the variance by subtracting the squared mean of the deviations.
	variance = OneOf(variance, Op("Maximum", Op("Sub", variance, squared(meanOf(deviation))), zero))

	root := func(op string, variance Pattern) Pattern { return Op(op, Add(variance, Scalar.As("epsilon"))) }
	inverse := func(variance Pattern) Pattern {
		return OneOf(root("Rsqrt", variance), Op("Reciprocal", root("Sqrt", variance)), Op("RealDiv", one, root("Sqrt", variance)))
	}
	// spellings returns the rules for a norm with and without gain and offset, longest first, so that the whole norm is fused.
	spellings := func(bare, gained Pattern, build func(*Match) (*New, error)) []rule {
		gained = OneOf(gained, Op("Mul", bare, gain))
		return []rule{{Add(OneOf(gained, bare), offset), build}, {gained, build}, {bare, build}}
	}
	divided := func(top, variance Pattern) []rule {
		bare := OneOf(Product(1, top, inverse(variance)), Op("RealDiv", top, root("Sqrt", variance)))
		return spellings(bare, Product(1, top, inverse(variance), gain), buildLayerNorm)
	}

	// tf.nn.batch_normalization and early Keras 3 take the mean off after scaling.
	scale := OneOf(Op("Mul", inverse(variance), gain), inverse(variance)).As("scale")
	shift := Product(-1, mean, scale)
	scaledFirst := Add(Op("Mul", x, scale), OneOf(Op("Sub", offset, Op("Mul", mean, scale)), Add(shift, offset), shift))

	// Keras 2 reshapes x so that each row is a channel of a batch norm, unless epsilon is tiny.
	batchNorm := Op("FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3", Op("Reshape", x, Var("rows")), Filled(1).As("ones"), Filled(0).As("zeros"), Any, Any)
	byBatchNorm := Op("Reshape", batchNorm.If(trainsOnChannelsFirst).As("batch norm"), Var("shape"))

	return r.fuse(fusion{
		kind: "layer norm", hint: Op("Rsqrt|Sqrt", Any.If(func(t Tensor) bool { return isMeanSquare(t, 3) })), nearMiss: errVariance,
		rules: slices.Concat(
			[]rule{{scaledFirst, buildLayerNorm}}, divided(deviation, variance),
			spellings(byBatchNorm, OneOf(), buildFromBatchNorm), divided(x, meanOf(squared(x))),
		),
	})
}

// isMeanSquare reports whether a tensor is a mean of squares, give or take a few steps of arithmetic.
func isMeanSquare(t Tensor, steps int) bool {
	switch t.Op() {
	case "Mean":
		return slices.Contains([]string{"Mul", "Pow", "Square", "SquaredDifference"}, t.Input(0).Source().Op())
	case "Add", "AddV2", "Maximum", "Sub":
		return steps > 0 && (isMeanSquare(t.Input(0).Source(), steps-1) || isMeanSquare(t.Input(1).Source(), steps-1))
	}
	return false
}

func trainsOnChannelsFirst(t Tensor) bool {
	return t.Text("data_format", "NHWC") == "NCHW" && t.Node().IsTraining()
}

func buildLayerNorm(m *Match) (*New, error) {
	x := m.Get("x")
	for _, node := range m.Middles() {
		if node.Op() != "Mean" {
			continue
		}
		ints := node.Input(1).ProvedInts()
		switch axes, known := graph.Numbers(ints); {
		case !known || ints == nil:
			return nil, errShape
		case len(axes) == 1 && (axes[0] == -1 || axes[0] >= 0 && m.AssumeRank(x, int(axes[0])+1)):
		case len(axes) == 1 && axes[0] >= 0 && x.RecordedShape() == nil:
			return nil, errShape
		default:
			return nil, errAxis
		}
	}
	with, err := newLayerNorm(m, number(m.Get("epsilon")))
	if err == nil && !m.Get("mean").Exists() {
		with.Attrs["centre"] = tfpb.BoolAttr(false)
	}
	return with, err
}

func buildFromBatchNorm(m *Match) (*New, error) {
	x, rows := m.Get("x"), m.Get("rows")
	sizes := rows.ProvedInts()
	if len(sizes) != 4 || sizes[0] != graph.Fixed(1) || sizes[3] != graph.Fixed(1) || !isShapeOf(m.Get("shape"), x) {
		return nil, errShape
	}
	for _, name := range []string{"ones", "zeros"} {
		if !isOfLength(m.Get(name), rows, 1) {
			return nil, errShape
		}
	}
	if !graph.SameSizes(x.ProvedLast(1), sizes[2:3]) && (!m.AssumeSize(x, -1, x.LastSize()) || !m.AssumeElement(rows, 2, x.LastSize())) {
		if x.LastSize() < 0 {
			return nil, errShape
		}
		return nil, errAxis
	}
	// The first reshape may fail on shapes that it was not traced for, and the fused op
	// would not. Assume the traced shape, unless the reshape is proved to take any.
	all, ranked := x.ProvedSizes()
	takesAll := ranked && (sizes[1] == graph.Fixed(-1) || graph.Product(all...).Same(graph.Product(sizes...)))
	if !takesAll && !m.AssumeShape(x, x.RecordedShape()...) {
		return nil, errShape
	}
	return newLayerNorm(m, cmp.Or(m.Get("batch norm").Source().Attr("epsilon"), tfpb.FloatAttr(1e-4)))
}

// isShapeOf reports whether a vector always holds the shape of x.
func isShapeOf(vector, x Tensor) bool {
	sizes, ranked := x.ProvedSizes()
	vector = vector.Source()
	return ranked && graph.SameSizes(vector.ProvedInts(), sizes) || vector.Op() == "Shape" && vector.Input(0).Source() == x.Source()
}

// isOfLength reports whether the length of vector always equals element i of sizes.
func isOfLength(vector, sizes Tensor, i int) bool {
	if length, ranked := vector.ProvedSizes(); ranked && graph.SameSizes(length, sizes.ProvedInts()[i:i+1]) {
		return true
	}
	filled := Op("Fill", Op("Pack", Any.If(func(t Tensor) bool { return t == sizes.Source().Input(i).Source() })), Any)
	return sizes.Source().Op() == "Pack" && filled.Find(vector.Source(), func(*Match) bool { return true })
}

func newLayerNorm(m *Match, epsilon *tfpb.AttrValue) (*New, error) {
	x := m.Get("x")
	with := newNode(fused.LayerNorm, opdef.Attrs{"epsilon": epsilon, "centre": tfpb.BoolAttr(true)}, x, scalar(0), scalar(0), scalar(1), scalar(0))
	for i, name := range []string{"gain", "offset"} {
		if t := m.Get(name); t.Exists() {
			var fits bool
			if with.Inputs[3+i], fits = assumePerChannel(m, t, x); !fits {
				return nil, errShape
			}
		}
	}
	return with, nil
}
