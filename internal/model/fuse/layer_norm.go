package fuse

import (
	"errors"
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var (
	errAxis     = errors.New("it normalises over more than the last axis, or over another")
	errVariance = errors.New("its variance is not used in a way that opbridge knows")
)

// LayerNorm replaces the normalising itself. Any gain or offset that follows it is for Neighbours.
func LayerNorm(r *Run) error {
	x, gain, offset := Var("x"), Var("gain"), Var("offset")
	meanOf := func(p Pattern, axes string) Pattern {
		return Op("Mean", p, Var(axes)).If(func(t Tensor) bool { return t.Attr("keep_dims").GetB() })
	}
	mean := meanOf(x, "mean axes")
	deviation := Op("Sub", x, mean)
	variance := meanOf(OneOf(Op("SquaredDifference", x, mean), Product(1, deviation, deviation)), "variance axes")
	padded := Add(variance, Scalar.As("epsilon"))
	inverse := Op("Rsqrt", padded)
	scale := OneOf(Op("Mul", inverse, gain), inverse)

	// tf.nn.batch_normalization and early Keras 3 take the mean off after scaling.
	scaled, shift := Op("Mul", x, scale.As("scale")), Product(-1, mean, scale.As("scale"))
	scaledFirst := Add(scaled, OneOf(Op("Sub", offset, Op("Mul", mean, scale.As("scale"))), Add(shift, offset), shift))
	centredFirst := OneOf(Product(1, deviation, inverse), Product(1, deviation, inverse, gain), Op("RealDiv", deviation, Op("Sqrt", padded)))

	// Keras 2 has each row be a channel of a batch norm, unless epsilon is tiny.
	batchNorm := Op("FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3", Op("Reshape", x, Var("rows")), Filled(1), Filled(0), Any, Any)
	byBatchNorm := Op("Reshape", batchNorm.If(trainsOnChannelsFirst).As("batch norm"), Var("shape"))

	return r.fuse(fusion{
		kind: "layer norm", rules: []rule{{OneOf(scaledFirst, centredFirst), buildLayerNorm}, {byBatchNorm, buildFromBatchNorm}},
		hint: Op("Rsqrt|Sqrt", padded), nearMiss: errVariance,
	})
}

func trainsOnChannelsFirst(t Tensor) bool {
	return t.Text("data_format", "NHWC") == "NCHW" && (t.Attr("is_training") == nil || t.Attr("is_training").GetB())
}

func buildLayerNorm(m *Match) (*New, error) {
	x := m.Get("x")
	for _, name := range []string{"mean axes", "variance axes"} {
		axes, known := m.Get(name).Ints()
		if !known || x.RecordedShape() == nil && !slices.Equal(axes, []int64{-1}) {
			return nil, errShape
		}
		if len(axes) != 1 || axes[0] != -1 && axes[0] != int64(len(x.RecordedShape())-1) {
			return nil, errAxis
		}
	}
	for _, name := range []string{"gain", "offset"} {
		if t := m.Get(name); t.Exists() && !isPerChannel(t, x) {
			return nil, errShape
		}
	}
	return newLayerNorm(m, number(m.Get("epsilon"))), nil
}

// isPerChannel reports whether t is a scalar, or has a value for each place along the last axis of x.
func isPerChannel(t, x Tensor) bool { return t.HasShape() || t.HasShape(x.LastSize()) }

func buildFromBatchNorm(m *Match) (*New, error) {
	x := m.Get("x")
	rows, _ := m.Get("rows").Ints()
	if len(rows) != 4 || rows[0] != 1 || rows[3] != 1 || !m.Get("shape").IsShapeOf(x, x.LastSize()) {
		return nil, errShape
	}
	if rows[2] != x.LastSize() {
		return nil, errAxis
	}
	epsilon := m.Get("batch norm").Source().Attr("epsilon")
	if epsilon == nil {
		epsilon = tfpb.FloatAttr(1e-4)
	}
	return newLayerNorm(m, epsilon), nil
}

func newLayerNorm(m *Match, epsilon *tfpb.AttrValue) *New {
	return newNode(fused.LayerNorm, opdef.Attrs{"epsilon": epsilon},
		m.Get("x"), scalar(0), scalar(0), orScalar(m, "gain", 1), orScalar(m, "offset", 0))
}
