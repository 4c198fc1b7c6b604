package fuse

import (
	"cmp"
	"errors"
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errSmall = errors.New("it is not on large images")

// BetweenConvolutions replaces the steps on images that no convolution could absorb:
// means, concatenations, and arithmetic with its activation. A stock op there would
// wake TensorFlow's thread pool, which then competes with ours for cores.
func BetweenConvolutions(r *Run) error {
	x := Var("x")
	start := func(build func(m *Match) *New) func(*Match) (*New, error) {
		return func(m *Match) (*New, error) {
			if !areLargeImages(m.Root) {
				return nil, errSmall
			}
			return recording(build(m), m.Root, nil), nil
		}
	}
	linear := func(scale, offset Pattern) Pattern { return node(fused.ScaleShift, Any, scale, offset).If(isLinear) }
	grow := []rule{
		{affineOf(linear(Constant("scale"), Constant("offset"))), composeAffine},
		{Add(linear(Any, zero), Var("offset")), func(m *Match) (*New, error) { return grown(m, map[int]string{2: "offset"}), nil }},
		{activated(linear(Any, Any)), func(m *Match) (*New, error) {
			with := grown(m, nil)
			with.Attrs["activation"] = tfpb.StringAttr(activationOf(m.Root))
			return with, nil
		}},
	}
	begin := []rule{
		{affineOf(x).If(func(t Tensor) bool { return t.Op() != "BiasAdd" }), start(func(m *Match) *New {
			step := readAffine(m)
			with := newScaleShift(m.Get("x"), cmp.Or[Input](step.scale, scalar(1)), cmp.Or[Input](step.shift, scalar(0)))
			with.Attrs["batch_norm"] = tfpb.BoolAttr(step.exact)
			return with
		})},
		{Op("Mul", x, Var("y")), start(func(m *Match) *New { return newScaleShift(m.Get("x"), m.Get("y"), scalar(0)) })},
		{Add(x, Var("y")), start(func(m *Match) *New {
			return newScaleShift(m.Get("x"), scalar(1), m.Get("y"))
		})},
		{Op("Relu|Relu6", x), start(func(m *Match) *New {
			with := newScaleShift(m.Get("x"), scalar(1), scalar(0))
			with.Attrs["activation"] = tfpb.StringAttr(activationOf(m.Root))
			return with
		})},
	}
	concat := Depending(func(t Tensor) Pattern {
		if count := len(t.Node().Inputs()); t.Op() == "ConcatV2" && count > 2 && count-1 <= fused.MaxPieces {
			return Op("ConcatV2", append(slices.Repeat([]Pattern{Any}, count-1), OneOf(Int(3), Int(-1)).As("axis"))...)
		}
		return nil
	})
	others := []rule{{Op("Mean", x, Var("axes")), buildSpatialMean}, {concat, start(newConcat)}}
	return r.amongConvolutions(others, append(grow, begin...))
}

// areLargeImages guesses whether t holds images large enough for TensorFlow to split an op on them among its threads.
func areLargeImages(t Tensor) bool {
	const leastElements = 4096
	shape := t.RecordedShape()
	if len(shape) != 4 || t.IsConstant() {
		return false
	}
	count, err := tensor.Count(shape[1:])
	return err != nil || count >= leastElements
}

func newScaleShift(x, scale, offset Input) *New {
	return newNode(fused.ScaleShift, opdef.Attrs{"activation": tfpb.StringAttr("none")}, x, scale, offset)
}

func newConcat(m *Match) *New {
	pieces := copyNode(m.Root).Inputs
	pieces = pieces[:len(pieces)-1]
	return newNode(fused.Concat, opdef.Attrs{"N": tfpb.IntAttr(int64(len(pieces))), "axis": tfpb.IntAttr(knownInts(m.Get("axis"))[0])}, pieces...)
}

func composeAffine(m *Match) (*New, error) {
	with, step := grown(m, nil), readAffine(m)
	// Do not merge a step that checks shapes, as the check would be lost. Do not move a scale ahead
	// of an offset either: a large mean must be subtracted before x is scaled, or x loses precision.
	if step.exact || step.scale != nil && (with.Attrs["batch_norm"].GetB() || !isA(zero, m.Get("offset"))) {
		return nil, errShape
	}
	with.Inputs[2] = step.of(m.Get("offset"))
	if step.scale != nil {
		with.Inputs[1] = newNode("Mul", nil, m.Get("scale"), step.scale)
	}
	return with, nil
}

func buildSpatialMean(m *Match) (*New, error) {
	axes := knownInts(m.Get("axes"))
	slices.Sort(axes)
	x := m.Get("x").Source()
	overSequences := x.Op() == "Squeeze" && isConvolution(x.Input(0).Source())
	if len(m.Get("axes").ProvedShape()) > 1 || !slices.Equal(axes, []int64{1, 2}) && (!overSequences || !slices.Equal(axes, []int64{1})) {
		return nil, errSmall
	}
	attrs := opdef.Attrs{"axes": tfpb.IntAttr(int64(len(axes))), "keep_dims": tfpb.BoolAttr(m.Root.Attr("keep_dims").GetB())}
	return newNode(fused.SpatialMean, attrs, m.Get("x")), nil
}
