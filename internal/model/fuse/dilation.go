package fuse

import (
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// takeDilation returns a rule that replaces tf.nn's form of a dilated convolution: a
// plain one between SpaceToBatchND and BatchToSpaceND.
func takeDilation() rule {
	plain := func(x Pattern) Pattern {
		return OneOf(node(fused.Conv, x, Any, zero, zero), node(fused.DepthwiseConv, x, Any, zero)).If(func(t Tensor) bool {
			ones := []int64{1, 1}
			return isLinear(t) && slices.Equal(listOf(t, "strides"), ones) && slices.Equal(listOf(t, "dilations"), ones) &&
				slices.Equal(listOf(t, "paddings"), []int64{0, 0, 0, 0})
		})
	}
	spread := Op("SpaceToBatchND", OneOf(zeroPadded(Var("x")).As("padded"), Var("x")), Var("block"), Var("before")).As("spread")
	inner := OneOf(plain(spread), Op("Squeeze", plain(asImages(spread))).As("squeeze"))
	return rule{Op("BatchToSpaceND", inner, Var("same block"), Var("crops")), buildDilated}
}

func buildDilated(m *Match) (*New, error) {
	rank, squeeze := rankOfX(m), m.Get("squeeze").Source()
	block := knownInts(m.Get("block"))
	pads := offsetsOf(m.Get("before")).minus(offsetsOf(m.Get("crops")))
	if int64(len(block)) != rank-2 || !isA(intsOf(block...), m.Get("same block")) || !areSteps(block, 1) ||
		int64(len(pads)) != 2*(rank-2) || !offsetsOf(m.Get("crops")).areNotNegative() {
		return nil, errWindow
	}
	if squeeze.Exists() {
		axis := newAxisOf(m.Get("images").Source())
		if squeezedAxis(squeeze) != int64(axis-4) {
			return nil, errWindow
		}
		block = slices.Insert(block, axis-1, 1)
	}
	with := grown(m, nil)
	with.Inputs[0], with.Attrs["dilations"] = likeImages(m, stillChecked(m, rank)), intList(block...)
	if err := addPaddings(with, imagePads(m, slices.Concat([]int64{0, 0}, pads, []int64{0, 0}))); err != nil {
		return nil, err
	}
	if m.Get("padded").Exists() {
		if err := addPaddings(with, imagePads(m, padsOf(m.Get("pads"), rank))); err != nil {
			return nil, err
		}
	}
	if squeeze.Exists() {
		return newNode("Squeeze", publicAttrs(squeeze), with), nil
	}
	return with, nil
}

// stillChecked returns x, made to depend on the original SpaceToBatchND applied to an empty batch.
// That costs almost nothing, and still fails if the paddings were worked out for another image size.
func stillChecked(m *Match, rank int64) *New {
	sizes := append([]int64{0}, slices.Repeat([]int64{-1}, int(rank-1))...)
	none := newNode("Slice", opdef.Attrs{"Index": tfpb.TypeAttr(tfpb.DataType_DT_INT64)}, m.Get("x"), vector(make([]int64, rank)...), vector(sizes...))
	for _, name := range []string{"padded", "spread"} {
		if step := m.Get(name).Source(); step.Exists() {
			next := copyNode(step)
			next.Inputs[0], none = none, next
		}
	}
	// Reshape x to its own shape plus the size of the empty result, which is 0. A control edge
	// would also force the check, but would stop the weights from being folded into constants.
	wide := tfpb.TypeAttr(tfpb.DataType_DT_INT64)
	measure := func(op string, of Input) *New { return newNode(op, opdef.Attrs{"out_type": wide}, of) }
	return withIndices("Reshape", "Tshape", m.Get("x"), newNode("AddV2", opdef.Attrs{"T": wide}, measure("Shape", m.Get("x")), measure("Size", none)))
}
