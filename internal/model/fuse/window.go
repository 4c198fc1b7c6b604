package fuse

import (
	"errors"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errWindow = errors.New("its strides, dilations or padding are unusual")

func listOf(t Tensor, attr string) []int64 { return t.Attr(attr).GetList().GetI() }

// areSteps reports whether values, which are strides, dilations or paddings, all lie from least to the fused ops' limit.
func areSteps(values []int64, least int64) bool {
	return !slices.ContainsFunc(values, func(value int64) bool { return value < least || value > fused.MaxStep })
}

// overSides takes a list with one or two entries (each) for every axis of an image batch, and returns those for the
// height and the width. It returns nil unless the entries for the batch and the channels all equal least.
func overSides(values []int64, each int, least int64, channelsFirst bool) []int64 {
	if len(values) != 4*each || !areSteps(values, least) {
		return nil
	}
	sides, others := values[each:3*each], slices.Concat(values[:each], values[3*each:])
	if channelsFirst {
		sides, others = values[2*each:], values[:2*each]
	}
	if slices.Max(others) != least {
		return nil
	}
	return slices.Clone(sides)
}

// windowOf returns the attributes that place the window of a stock convolution or pool, as the fused ops have them.
func windowOf(t Tensor) (opdef.Attrs, error) {
	first, padding, paddings := hasChannelsFirst(t), t.Text("padding", ""), make([]int64, 4)
	strides := overSides(listOf(t, "strides"), 1, 1, first)
	switch padding {
	case "VALID":
		padding = "EXPLICIT"
	case "EXPLICIT":
		paddings = overSides(listOf(t, "explicit_paddings"), 2, 0, first)
	}
	if strides == nil || paddings == nil || !first && t.Text("data_format", "NHWC") != "NHWC" {
		return nil, errWindow
	}
	return opdef.Attrs{"strides": intList(strides...), "padding": tfpb.StringAttr(padding), "paddings": intList(paddings...)}, nil
}

// constantInts is knownInts for a small constant of any rank.
func constantInts(t Tensor) (ints []int64) {
	c := new(fold.Folder).Of(t.Value())
	if c == nil || tensor.KindOf(c.Type) != tensor.Int || c.Len() > tensor.MaxRank {
		return nil
	}
	value, err := c.Value(nil)
	for i := 0; err == nil && i < value.Len(); i++ {
		ints = append(ints, value.Int(i))
	}
	return ints
}

// zeroPadded fits x padded with zeros, and names the paddings "pads".
func zeroPadded(x Pattern) Pattern {
	return OneOf(Op("Pad", x, Var("pads")), Op("PadV2", x, Var("pads"), zero))
}

// padsOf returns the padding before and after each axis, or nil unless t is a constant of shape [rank, 2].
func padsOf(t Tensor, rank int64) []int64 {
	if slices.Equal(t.ProvedShape(), []int64{rank, 2}) {
		return constantInts(t)
	}
	return nil
}

// windowed fits a fused convolution or pool whose first input fits x, and names it "node".
func windowed(x Pattern) Pattern {
	return OneOf(node(fused.Conv, x, Any, Any, Any), node(fused.DepthwiseConv, x, Any, Any), node(fused.Pool, x))
}

// asImages fits an ExpandDims that turns sequences x into images of height or width 1, and names it "images".
func asImages(x Pattern) Pattern {
	return Op("ExpandDims", x, Any).If(func(t Tensor) bool { return newAxisOf(t) > 0 }).As("images")
}

// newAxisOf returns 1 or 2 if an ExpandDims of rank 3 adds the height or the width, and otherwise 0.
func newAxisOf(t Tensor) int {
	axis := knownInts(t.Input(1))
	if len(axis) != 1 || !slices.Contains([]int64{1, 2, -3, -2}, axis[0]) {
		return 0
	}
	return int(axis[0]+4) % 4
}

// likeImages returns x as it is, or with the ExpandDims named "images" if the match has one.
func likeImages(m *Match, x Input) Input {
	images := m.Get("images").Source()
	if !images.Exists() {
		return x
	}
	expanded := copyNode(images)
	expanded.Inputs[0] = x
	return expanded
}

// imagePads converts the padding of each axis of x to that of the height and width of
// likeImages(m, x). It returns nil if another axis is padded.
func imagePads(m *Match, pads []int64) []int64 {
	if images := m.Get("images").Source(); images.Exists() && len(pads) == 6 {
		pads = slices.Insert(slices.Clone(pads), 2*newAxisOf(images), 0, 0)
	}
	return overSides(pads, 2, 0, false)
}

// rankOfX returns the rank that x must have for likeImages(m, x) to be images.
func rankOfX(m *Match) int64 {
	if m.Get("images").Exists() {
		return 3
	}
	return 4
}

// addPaddings gives a fused node more zeros around its images.
func addPaddings(to *New, more []int64) error {
	paddings := slices.Clone(to.Attrs["paddings"].GetList().GetI())
	if len(more) != len(paddings) || string(to.Attrs["padding"].GetS()) != "EXPLICIT" {
		return errWindow
	}
	for i := range paddings {
		paddings[i] += more[i]
	}
	if !areSteps(paddings, 0) {
		return errWindow
	}
	to.Attrs["paddings"] = intList(paddings...)
	return nil
}

// takePadding returns a rule that merges into a convolution or pool the zero padding before it.
func takePadding() rule {
	padded := orShared(zeroPadded(Var("x")))
	return rule{windowed(OneOf(padded, asImages(padded))), func(m *Match) (*New, error) {
		with := grown(m, nil)
		with.Inputs[0] = likeImages(m, m.Get("x"))
		return with, addPaddings(with, imagePads(m, padsOf(m.Get("pads"), rankOfX(m))))
	}}
}

// orShared fits as p does. Its nodes go if nothing else reads them, and otherwise stay.
func orShared(p Pattern) Pattern { return OneOf(p, p.Shared()) }
