package savedmodel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Signature is a way to call a model.
type Signature struct {
	Inputs  map[string]Tensor `json:"inputs"`
	Outputs map[string]Tensor `json:"outputs"`
}

// String lists the inputs and outputs, one to a line, indented.
func (s Signature) String() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(s.Inputs)) {
		lines = append(lines, escape.Sprintf("  input  %s: %s", key, s.Inputs[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Outputs)) {
		lines = append(lines, escape.Sprintf("  output %s: %s", key, s.Outputs[key]))
	}
	return strings.Join(lines, "\n")
}

// Tensor is an input or output of a signature.
type Tensor struct {
	// Name is the tensor in the graph, as "node:index". It is empty for a sparse or ragged one.
	Name string `json:"name"`
	// Type is as NumPy spells it, such as "float32".
	Type string `json:"type"`
	// Shape has -1 for a dimension of any size. It is nil if the rank is unknown.
	Shape []int64 `json:"shape"`
	// RaggedRank is how many dimensions, after the first, have rows of different lengths.
	RaggedRank int  `json:"ragged_rank,omitempty"`
	Sparse     bool `json:"sparse,omitempty"`
	// Optional says that an input has a default.
	Optional bool `json:"optional,omitempty"`
}

// String returns the type and shape, as in "float32[?, 3]" or "ragged string[?, ?]".
func (t Tensor) String() string {
	text := t.Type + "[any shape]"
	if t.Shape != nil {
		text = t.Type + strings.NewReplacer(" ", ", ", "-1", "?").Replace(fmt.Sprint(t.Shape))
	}
	switch {
	case t.RaggedRank > 0:
		return "ragged " + text
	case t.Sparse:
		return "sparse " + text
	case t.Optional:
		return text + ", optional"
	}
	return text
}

func describeSignature(s *signature.Signature) Signature {
	described := Signature{map[string]Tensor{}, map[string]Tensor{}}
	for name, info := range s.GetInputs() {
		input := describeTensor(info)
		input.Optional = s.Optional[name]
		described.Inputs[name] = input
	}
	for name, info := range s.GetOutputs() {
		described.Outputs[name] = describeTensor(info)
	}
	return described
}

func describeTensor(info *tfpb.TensorInfo) Tensor {
	value := signature.ValueOf(info)
	return Tensor{Name: info.GetName(), Type: tensor.TypeName(value.Type), Shape: value.Shape, RaggedRank: value.RaggedRank, Sparse: value.Sparse}
}
