// Package fold works out the values of a graph that are known ahead of time: constants, weights, and arithmetic on those.
//
// A Constant knows its type and shape at once, but computes its elements only when asked, so a model of
// any size can be folded one tensor at a time. An operation on which TensorFlow would fail is not folded.
package fold

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Small is the most elements that a constant kept in the graph may have. Larger ones go
// in the checkpoint, because TensorFlow holds several copies of the graph in memory.
const Small = 4096

// A few nodes can ask for any amount of work or memory, so these limit one constant.
const (
	maxSteps = 1000
	// maxGrowth bounds a result's size as a multiple of its sources'. It allows for padding
	// one column of weights to a whole panel.
	maxGrowth = 64
)

// Constant is a tensor whose value is known ahead of time.
type Constant struct {
	Type  tfpb.DataType
	Shape []int64
	// Entry is the checkpoint key of a saved weight. It is "" for any other constant.
	Entry string
	// Sources lists the Const nodes and the weights that it is computed from, which may be itself alone.
	Sources []*Constant

	literal *tfpb.TensorProto
	// formula describes compute, so that ID differs for different functions of the same inputs.
	formula string
	inputs  []*Constant
	compute func(inputs []tensor.Tensor) []byte
	steps   int
}

// Len returns its number of elements.
func (c *Constant) Len() int { return int(tensor.Elements(c.Shape)) }

// Value computes the elements. read returns an entry of the checkpoint, and may be nil if none is needed.
func (c *Constant) Value(read func(key string) (tensor.Tensor, error)) (tensor.Tensor, error) {
	switch {
	case c.literal != nil:
		return tensor.FromProto(c.literal)
	case c.Entry != "" && read == nil:
		return tensor.Tensor{}, errors.New("it needs the checkpoint")
	case c.Entry != "":
		value, err := read(c.Entry)
		if err == nil && (value.Type != c.Type || !slices.Equal(value.Shape, c.Shape)) {
			err = fmt.Errorf("the checkpoint's %q has another type or shape than its node", c.Entry)
		}
		return value, err
	}
	inputs := make([]tensor.Tensor, len(c.inputs))
	for i, input := range c.inputs {
		var err error
		if inputs[i], err = input.Value(read); err != nil {
			return tensor.Tensor{}, err
		}
	}
	return tensor.Tensor{Type: c.Type, Shape: c.Shape, Data: c.compute(inputs)}, nil
}

// ID is the same for constants that are computed in the same way from the same sources.
func (c *Constant) ID() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%d %d %q %q\n", c.Type, c.Shape, c.Entry, c.formula)
	literal, _ := proto.MarshalOptions{Deterministic: true}.Marshal(c.literal) // a TensorProto always encodes
	hash.Write(literal)
	for _, input := range c.inputs {
		fmt.Fprintln(hash, input.ID())
	}
	return fmt.Sprintf("%.12x", hash.Sum(nil))
}

// Folder finds constants. The zero value is ready to use. It caches its answers, so
// discard it after an edit that changes what a node computes.
type Folder struct {
	known map[*graph.Value]*Constant
	depth int
}

// Of returns the constant that v always equals, or nil. A node with control inputs is never constant.
func (f *Folder) Of(v *graph.Value) *Constant {
	n := v.Node()
	if !n.Exists() || len(n.Controls()) > 0 || f.depth > maxSteps {
		return nil
	}
	if c, seen := f.known[v]; seen {
		return c
	}
	if f.known == nil {
		f.known = map[*graph.Value]*Constant{}
	}
	f.known[v] = nil // ends a cycle
	if !n.IsFed() && v.Index() >= 0 {
		f.depth++
		f.known[v] = f.derive(n, v.Index())
		f.depth--
	}
	return f.known[v]
}

// MayFold reports whether a node's op is one that can give a constant.
func MayFold(n *graph.Node) bool { return rules[n.Op()] != nil || source(n) != nil }

func (f *Folder) derive(n *graph.Node, output int) *Constant {
	if c := source(n); c != nil {
		c.Sources = []*Constant{c}
		return checked(c)
	}
	rule := rules[n.Op()]
	if rule == nil || len(n.Inputs()) == 0 {
		return nil
	}
	step := step{Node: n, output: output}
	for _, v := range n.Inputs() {
		input := f.Of(v)
		if input == nil {
			return nil
		}
		step.in = append(step.in, input)
	}
	c := rule(step)
	if c == nil || slices.Contains(step.in, c) {
		return c
	}
	c.formula, c.steps = n.Op()+c.formula, 1
	available := 0
	for _, input := range c.inputs {
		c.steps += input.steps
		for _, s := range input.Sources {
			if !slices.Contains(c.Sources, s) {
				c.Sources, available = append(c.Sources, s), available+s.Len()
			}
		}
	}
	if checked(c) == nil || c.steps > maxSteps || c.Len() > Small && c.Len()/maxGrowth > available {
		return nil
	}
	return c
}

func source(n *graph.Node) *Constant {
	switch value := n.Attr("value").GetTensor(); {
	case n.Op() == "Const" && value != nil:
		return &Constant{Type: value.GetDtype(), Shape: dims(value.GetTensorShape()), literal: value}
	case n.WeightEntry() != "":
		return &Constant{Type: n.Attr("dtype").GetType(), Shape: dims(n.Attr("shape").GetShape()), Entry: n.WeightEntry()}
	}
	return nil
}

func dims(shape *tfpb.TensorShapeProto) []int64 {
	sizes := []int64{}
	for _, dim := range shape.GetDim() {
		sizes = append(sizes, dim.GetSize())
	}
	return sizes
}

// checked returns nil for a constant of strings or handles, or of a shape that no tensor can have.
func checked(c *Constant) *Constant {
	if _, err := tensor.Count(c.Shape); err != nil || tensor.SizeOf(c.Type) == 0 {
		return nil
	}
	return c
}
