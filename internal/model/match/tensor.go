package match

import (
	"iter"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Tensor is a value of a body that is searched. The zero value is no tensor.
type Tensor struct {
	body  *Body
	value *graph.Value
}

func (b *Body) tensor(value *graph.Value) Tensor {
	if value == nil {
		return Tensor{}
	}
	return Tensor{b, value}
}

// Exists reports whether it is a tensor at all.
func (t Tensor) Exists() bool { return t.value != nil }

// Value returns it as the graph has it, or nil.
func (t Tensor) Value() *graph.Value { return t.value }

// Node returns the node that computes it: nil for an argument, or for what a caller may feed.
func (t Tensor) Node() *graph.Node {
	if node := t.value.Node(); node.Exists() && node.Op() != graph.ArgOp && !node.IsFed() {
		return node
	}
	return nil
}

// Op returns its node's op, or "".
func (t Tensor) Op() string { return t.Node().Op() }

// Attr returns an attribute of its node, or nil.
func (t Tensor) Attr(name string) *tfpb.AttrValue { return t.Node().Attr(name) }

// Text returns a string attribute of its node, or the default.
func (t Tensor) Text(name, byDefault string) string {
	if attr := t.Attr(name); attr != nil {
		return string(attr.GetS())
	}
	return byDefault
}

// Input returns an input of its node, if there is one.
func (t Tensor) Input(i int) Tensor { return t.body.tensor(t.Node().Input(i)) }

// Readers yields the first output of each node that reads it, and as which input.
func (t Tensor) Readers() iter.Seq2[Tensor, int] {
	return func(yield func(Tensor, int) bool) {
		for _, use := range t.value.Uses() {
			if use.Kind == graph.Read && !yield(t.body.tensor(use.Node.Output(0)), use.Index) {
				return
			}
		}
	}
}

func (t Tensor) inputCount() int { return len(t.Node().Inputs()) }

func (t Tensor) isIdentity() bool {
	return (t.Op() == "Identity" || t.Op() == "StopGradient") && t.inputCount() == 1
}

// maxSteps bounds each walk from a tensor towards its sources, so that a cycle ends and the work stays linear.
const maxSteps = 200

// Source returns the tensor before any identities.
func (t Tensor) Source() Tensor {
	for i := 0; i < maxSteps && t.isIdentity(); i++ {
		t = t.Input(0)
	}
	return t
}

// RecordedShape returns the shape that the model records for it, or else for its Source. TensorFlow does not enforce that.
func (t Tensor) RecordedShape() []int64 {
	if !t.Exists() {
		return nil
	}
	if shape := t.value.RecordedShape(); shape != nil {
		return shape
	}
	return t.Source().value.RecordedShape()
}

// LastSize returns the recorded size of its last axis, or -1.
func (t Tensor) LastSize() int64 {
	if shape := t.RecordedShape(); len(shape) > 0 {
		return shape[len(shape)-1]
	}
	return -1
}

// ProvedSizes is as graph.Value.ProvedSizes.
func (t Tensor) ProvedSizes() (sizes []graph.Size, all bool) {
	if !t.Exists() {
		return nil, false
	}
	return t.value.ProvedSizes()
}

// ProvedLast returns the sizes of its last axes, or nil unless it is proved to have so many.
func (t Tensor) ProvedLast(count int) []graph.Size {
	if sizes, _ := t.ProvedSizes(); len(sizes) >= count {
		return sizes[len(sizes)-count:]
	}
	return nil
}

// ProvedInts is as graph.Value.ProvedInts.
func (t Tensor) ProvedInts() []graph.Size {
	if !t.Exists() {
		return nil
	}
	return t.value.ProvedInts()
}

// HasShape reports whether it is proved to have a shape, which must itself be fully known.
func (t Tensor) HasShape(sizes ...int64) bool {
	shape := t.ProvedShape()
	return shape != nil && slices.Equal(shape, sizes) && !slices.Contains(sizes, -1)
}

// weightSteps are the ops that IsWeight looks through, since they only read, cast or rearrange their input.
var weightSteps = []string{"Cast", "EnsureShape", "Enter", "Identity", "ReadVariableOp", "Reshape", "StopGradient", "Transpose"}

// IsWeight reports whether it is a constant or the value of a variable, at most rearranged.
// A function's argument counts if the first caller passes a weight, as a loop does once a variable has become a constant.
func (t Tensor) IsWeight() bool {
	v := t.value
	for i := 0; i < maxSteps && v != nil && !v.IsFed(); i++ {
		switch node := v.Node(); {
		case slices.Contains([]string{"Const", "ReadVariableOp", "Variable", "VariableV2"}, node.Op()):
			return true
		case slices.Contains(weightSteps, node.Op()):
			v = node.Input(0)
		case v.ArgIndex() >= 0 && len(node.Body().Callers()) > 0:
			v = node.Body().Callers()[0].Argument(v.ArgIndex())
		default:
			return false
		}
	}
	return false
}

// WaitsForNothing reports whether it comes from constants, variables and arguments alone, with no control edge or fed tensor on the way.
func (t Tensor) WaitsForNothing() bool {
	if t.IsConstant() {
		return true
	}
	pending := []*graph.Value{t.value}
	for steps := 0; len(pending) > 0; steps++ {
		node := pending[0].Node()
		inputs := node.Inputs()
		if node == nil || node.IsFed() || steps == maxSteps || len(node.Controls()) > 0 || len(inputs) > 0 && !slices.Contains(weightSteps, node.Op()) {
			return false
		}
		pending = append(pending[1:], inputs...)
	}
	return true
}
