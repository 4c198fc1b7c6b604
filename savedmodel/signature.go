package savedmodel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Signature is a way to call a model.
type Signature struct {
	Inputs  map[string]Tensor `json:"inputs"`
	Outputs map[string]Tensor `json:"outputs"`
	// MethodName tells TensorFlow Serving what it is for, such as "tensorflow/serving/classify". It may be empty.
	MethodName string `json:"method_name,omitempty"`
}

// String lists the inputs and outputs, one to a line, indented, and under an input its features.
func (s Signature) String() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(s.Inputs)) {
		lines = append(lines, escape.Sprintf("  input  %s: %s", key, s.Inputs[key]))
		for _, feature := range s.Inputs[key].Features {
			lines = append(lines, escape.Sprintf("    feature %s: %s", feature.Name, feature))
		}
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
	// Features are what the graph reads from an input of serialized tf.Examples, sorted by name.
	Features []Feature `json:"features,omitempty"`
}

// Feature is what a model reads from each tf.Example under one key.
type Feature struct {
	Name string `json:"name"`
	// Type is "float32", "int64" or "string". It is empty if two branches of the model disagree.
	Type string `json:"type"`
	// Shape is that of one example's values, or of one step's in a sequence. It starts with -1 if their number may vary.
	Shape []int64 `json:"shape"`
	// Optional says that an example may lack it, as it has a default or may be empty.
	Optional bool `json:"optional,omitempty"`
	// Sparse and Ragged say what the graph parses it into, if not a dense tensor.
	Sparse bool `json:"sparse,omitempty"`
	Ragged bool `json:"ragged,omitempty"`
	// Sequence says that it is a feature list of a tf.SequenceExample, with values for each of any number of steps.
	Sequence bool `json:"sequence,omitempty"`
}

// String returns all but the name, as in "float32[2], required" or "sparse int64[?]".
func (f Feature) String() string { return example.Feature(f).String() }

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
	described := Signature{Inputs: map[string]Tensor{}, Outputs: map[string]Tensor{}, MethodName: s.GetMethodName()}
	for name, info := range s.GetInputs() {
		input := describeTensor(info)
		input.Optional = s.Optional[name]
		for _, feature := range s.Examples[name].Features {
			feature.Shape = slices.Clone(feature.Shape)
			input.Features = append(input.Features, Feature(feature))
		}
		if input.Shape == nil && s.Examples[name].Single {
			input.Shape = []int64{}
		}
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
