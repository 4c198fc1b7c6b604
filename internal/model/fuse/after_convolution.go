package fuse

import (
	"errors"
	"slices"

	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var errBroadcast = errors.New("it is broadcast, which a separate step does faster")

// afterConvolution returns rules that merge into a convolution the affine steps and the activation after it.
func afterConvolution() []rule {
	layer := func(weights, bias, residual Pattern) Pattern {
		return OneOf(node(fused.Conv, Any, weights, bias, residual), node(fused.DepthwiseConv, Any, weights, bias))
	}
	return []rule{
		{affineOf(layer(Constant("weights"), Constant("bias"), zero).If(isLinear)), foldAffine},
		{activated(layer(Any, Any, Any).If(isLinear)), func(m *Match) (*New, error) {
			with := grown(m, nil)
			with.Attrs["activation"] = tfpb.StringAttr(activationOf(m.Root))
			if with.Op == fused.Conv {
				with.Attrs["residual_first"] = tfpb.BoolAttr(!isA(zero, m.Get("node").Source().Input(3)))
			}
			return with, nil
		}},
	}
}

// takeResidual returns a rule that merges into a convolution the addition of another tensor to its result.
func takeResidual() rule {
	// Where two convolutions are added, prefer to merge into the one whose input has
	// several readers, as a shortcut's has. The two then run one after the other. Otherwise
	// TensorFlow would run both at once, and each would want every core.
	fork := Any.If(func(t Tensor) bool { return len(t.Value().Uses()) > 1 })
	sum := func(x Pattern) Pattern { return Add(node(fused.Conv, x, Any, Any, zero), Var("residual")) }
	return rule{OneOf(sum(fork), sum(Any)), func(m *Match) (*New, error) {
		residual := m.Get("residual")
		own, other := m.Get("node").RecordedShape(), residual.RecordedShape()
		if residual.IsConstant() || own != nil && other != nil && !slices.Equal(own, other) {
			return nil, errBroadcast
		}
		return grown(m, map[int]string{3: "residual"}), nil
	}}
}

func foldAffine(m *Match) (*New, error) {
	layer, weights := m.Get("node").Source(), m.Get("weights")
	shape := weights.ProvedShape()
	if len(shape) < 3 {
		return nil, errShape
	}
	channels := tensor.Elements(shape[2:])
	if layer.Op() == fused.Conv {
		channels = layer.Attr("channels").GetI()
	}
	step, ok := readAffine(m).perChannel(channels, 4)
	if !ok || shape[0] < 1 {
		return nil, errShape
	}
	with := recording(grown(m, nil), m.Root, nil)
	with.Inputs[2] = step.of(m.Get("bias"))
	switch {
	case step.scale == nil:
	case layer.Op() == fused.Conv:
		with.Inputs[1] = newNode("Mul", nil, weights, packedFilters(step.scale, shape[0], 1, 1, 1, channels))
	default:
		with.Inputs[1] = newNode("Mul", nil, weights, withShape(step.scale, shape[2:]...))
	}
	return with, nil
}

// beforeSqueeze returns rules that move the Squeeze which ends a 1-D convolution past
// the steps after it, so that the convolution can absorb those. The new Squeeze counts
// its axis from the end, as broadcasting does, so it suits any rank.
func beforeSqueeze() []rule {
	squeezed := func(name string) Pattern {
		return Op("Squeeze", Var(name).If(isConvolution)).If(func(t Tensor) bool { return squeezedAxis(t) != 0 }).As(name + " squeezed")
	}
	x := squeezed("x")
	moved := func(m *Match, inputs ...Input) *New {
		step := copyNode(m.Root)
		copy(step.Inputs, inputs)
		return newNode("Squeeze", map[string]*tfpb.AttrValue{"squeeze_dims": intList(squeezedAxis(m.Get("x squeezed").Source()))}, step)
	}
	return []rule{
		{activated(x), func(m *Match) (*New, error) { return moved(m, m.Get("x")), nil }},
		{affineOf(x), func(m *Match) (*New, error) {
			// Leave a batch norm, the only such step with a third input: it fails on rank 3, and would not once moved.
			if shape := m.Get("c").ProvedShape(); len(shape) > 3 || !isSameForEachPixel(shape) || m.Root.Input(2).Exists() {
				return nil, errShape
			}
			return moved(m, m.Get("x"), m.Get("c")), nil
		}},
		{Add(x, orShared(squeezed("y"))), func(m *Match) (*New, error) {
			if squeezedAxis(m.Get("x squeezed").Source()) != squeezedAxis(m.Get("y squeezed").Source()) {
				return nil, errShape
			}
			return moved(m, m.Get("x"), m.Get("y")), nil
		}},
	}
}

// squeezedAxis returns -3 or -2 if a Squeeze of a convolution's result drops the height or the width, and otherwise 0.
func squeezedAxis(t Tensor) int64 {
	switch axes, from := listOf(t, "squeeze_dims"), t.Input(0).Source(); {
	case len(axes) != 1:
	case axes[0] == -3 || axes[0] == -2:
		return axes[0]
	case (axes[0] == 1 || axes[0] == 2) && (from.Op() == fused.DepthwiseConv || isA(zero, from.Input(3))):
		return axes[0] - 4
	}
	return 0
}
