package fuse

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// affine is a step x·scale + shift, where scale and shift are constants. Either may be nil.
type affine struct {
	scale, shift Input
	// shape is the shape of scale and shift. exact says that the op does not broadcast, so it fails unless shape is [channels].
	shape []int64
	exact bool
}

// affineOf fits an affine step on x. readAffine reads the step from the match.
func affineOf(x Pattern) Pattern {
	c := Constant("c")
	lastAxis := func(t Tensor) bool { return t.Text("data_format", "NHWC") == "NHWC" }
	return OneOf(Op("Add|AddV2|Mul|Sub|RealDiv", x, c), OneOf(Op("BiasAdd", x, c), batchNorm(x)).If(lastAxis))
}

// batchNorm fits a batch norm of x in inference mode, whose other inputs are constant vectors of one length.
func batchNorm(x Pattern) Pattern {
	infers := func(t Tensor) bool {
		if t.Node().IsTraining() || !isOnlyOutputUsed(t) {
			return false
		}
		shape := t.Input(1).ProvedShape()
		return len(shape) == 1 && !slices.ContainsFunc([]int{1, 2, 3, 4}, func(i int) bool {
			return !t.Input(i).IsConstant() || !slices.Equal(t.Input(i).ProvedShape(), shape)
		})
	}
	return Op("FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3", x, Var("c"), Any, Any, Any).If(infers)
}

// isOnlyOutputUsed reports whether nothing reads or names the other outputs of a tensor's node.
func isOnlyOutputUsed(t Tensor) bool {
	return !slices.ContainsFunc(t.Node().Outputs(), func(v *graph.Value) bool { return v != t.Value() && len(v.Uses()) > 0 })
}

func readAffine(m *Match) affine {
	root, c := m.Root, m.Get("c")
	step := affine{shape: c.ProvedShape()}
	switch root.Op() {
	case "Add", "AddV2", "BiasAdd":
		step.shift, step.exact = c, root.Op() == "BiasAdd"
	case "Sub":
		step.shift = newNode("Neg", nil, c)
	case "Mul":
		step.scale = c
	case "RealDiv":
		step.scale = newNode("RealDiv", nil, scalar(1), c)
	default:
		epsilon := root.Attr("epsilon")
		if epsilon == nil {
			epsilon = tfpb.FloatAttr(0.0001)
		}
		offset, mean, variance := root.Input(2), root.Input(3), root.Input(4)
		step.scale = newNode("RealDiv", nil, c, newNode("Sqrt", nil, newNode("AddV2", nil, variance, scalar(float64(epsilon.GetF())))))
		step.shift, step.exact = newNode("Sub", nil, offset, newNode("Mul", nil, mean, step.scale)), true
	}
	return step
}

// isSameForEachPixel reports whether every axis of a shape but the last has size 1.
func isSameForEachPixel(shape []int64) bool {
	return !slices.ContainsFunc(shape[:max(len(shape)-1, 0)], func(size int64) bool { return size != 1 })
}

// perChannel returns the step with its constants as vectors of length channels. It
// reports false unless the step treats every pixel of a tensor of the given rank alike.
func (a affine) perChannel(channels int64, rank int) (affine, bool) {
	size := int64(1)
	if len(a.shape) > 0 {
		size = a.shape[len(a.shape)-1]
	}
	if len(a.shape) > rank || size != 1 && size != channels || a.exact && !slices.Equal(a.shape, []int64{channels}) || !isSameForEachPixel(a.shape) {
		return a, false
	}
	for _, part := range []*Input{&a.scale, &a.shift} {
		if *part != nil && len(a.shape) != 1 {
			*part = withShape(*part, size)
		}
		if *part != nil && size != channels {
			*part = withIndices("Tile", "Tmultiples", *part, vector(channels))
		}
	}
	return a, true
}

// of returns the step's result on a constant.
func (a affine) of(x Input) Input {
	if t, ok := x.(Tensor); ok && isA(zero, t) {
		return cmp.Or(a.shift, x)
	}
	if a.scale != nil {
		x = newNode("Mul", nil, x, a.scale)
	}
	if a.shift != nil {
		x = newNode("AddV2", nil, x, a.shift)
	}
	return x
}
