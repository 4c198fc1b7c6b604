// Package signature reads how a signature's inputs and outputs lie in the graph.
package signature

import (
	"cmp"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Default is the key of the signature that a call means if it names none.
const Default = "serving_default"

// Choose returns the key that a call means, which may be no signature's. "" means the only one, or else Default.
func Choose[T any](signatures map[string]T, key string) string {
	if key == "" && len(signatures) == 1 {
		for only := range signatures {
			return only
		}
	}
	return cmp.Or(key, Default)
}

// Signature is one way to call a model.
type Signature struct {
	*tfpb.SignatureDef
	// Optional holds the inputs that have a default, in the signature or in the graph.
	Optional map[string]bool
	// Targets names the nodes to run, if it has no outputs.
	Targets []string
	// Examples holds the inputs that the graph parses as tf.Examples.
	Examples map[string]Examples
}

// Read returns some signatures of a graph, by key.
func Read(g *graph.Graph, keys []string) map[string]*Signature {
	signatures := make(map[string]*Signature, len(keys))
	for _, key := range keys {
		s := &Signature{SignatureDef: g.Meta.GetSignatureDef()[key], Optional: map[string]bool{}, Targets: Targets(g, key)}
		for name, input := range s.GetInputs() {
			s.Optional[name] = input.GetName() != "" &&
				(s.GetDefaults()[name] != nil || g.Main().Node(input.GetName()).Op() == "PlaceholderWithDefault")
		}
		signatures[key] = s
	}
	findExamples(g, signatures)
	return signatures
}

// Value is one input or output.
type Value struct {
	Type tfpb.DataType
	// Shape has -1 for a dimension of any size. It is nil if the rank is unknown.
	Shape      []int64
	RaggedRank int
	Sparse     bool
	// Parts holds its tensors in the graph: a dense value's only one; a ragged value's elements, then
	// its row splits, outermost first; or a sparse value's elements, indices and dense shape. It is
	// empty for any other kind of value.
	Parts []Part
}

// Part is a tensor in the graph, named as "node:index".
type Part struct {
	Name string
	Type tfpb.DataType
}

// ValueOf reads an entry of a signature.
func ValueOf(info *tfpb.TensorInfo) Value {
	value := Value{Type: typeOf(info), Shape: shapeOf(info.GetTensorShape())}
	spec, components := info.GetCompositeTensor().GetTypeSpec(), info.GetCompositeTensor().GetComponents()
	switch class, sparse := spec.GetTypeSpecClass(), info.GetCooSparse(); {
	case info.GetName() != "":
		value.Parts = []Part{part(info.GetName(), value.Type)}
		return value
	case sparse != nil:
		value.Sparse, value.Parts = true, []Part{
			part(sparse.GetValuesTensorName(), value.Type),
			part(sparse.GetIndicesTensorName(), tfpb.DataType_DT_INT64), part(sparse.GetDenseShapeTensorName(), tfpb.DataType_DT_INT64),
		}
		return value
	case class == tfpb.TypeSpecProto_SPARSE_TENSOR_SPEC && len(components) == 3:
		value.Sparse, components = true, []*tfpb.TensorInfo{components[1], components[0], components[2]}
	case class == tfpb.TypeSpecProto_RAGGED_TENSOR_SPEC && len(components) > 0:
		value.RaggedRank = len(components) - 1
	default:
		return value
	}
	for _, component := range components {
		value.Parts = append(value.Parts, part(component.GetName(), typeOf(component)))
	}
	value.Type = value.Parts[0].Type
	// The state of a sparse or a ragged spec starts with the shape.
	if state := spec.GetTypeState().GetTupleValue().GetValues(); len(state) > 0 {
		value.Shape = shapeOf(state[0].GetTensorShapeValue())
	}
	return value
}

func part(name string, dtype tfpb.DataType) Part {
	if !strings.Contains(name, ":") {
		name += ":0"
	}
	return Part{name, dtype}
}

// typeOf returns the type of a tensor. It maps a reference type, which is its value's type plus 100, to the value's type.
func typeOf(info *tfpb.TensorInfo) tfpb.DataType { return info.GetDtype() % 100 }

func shapeOf(shape *tfpb.TensorShapeProto) []int64 {
	if shape == nil || shape.GetUnknownRank() {
		return nil
	}
	dims := []int64{}
	for _, dim := range shape.GetDim() {
		dims = append(dims, max(dim.GetSize(), -1))
	}
	return dims
}
