package signature

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// parserOps reads the features of each op that parses Examples. They differ in which
// attributes and inputs hold the keys, and in where the defaults start among the inputs.
var parserOps = map[string]func(p parser) []example.Feature{
	"ParseExample": func(p parser) []example.Feature {
		sparse, dense := p.count("sparse_types"), p.count("Tdense")
		return slices.Concat(
			p.sparse(p.keyInputs(2, sparse), "sparse_types"),
			p.dense(p.keyInputs(2+sparse, dense), "Tdense", "dense_shapes", p.hasDefault(2+sparse+dense)))
	},
	"ParseExampleV2": func(p parser) []example.Feature {
		return slices.Concat(
			p.sparse(p.keyInputs(2, 1), "sparse_types"),
			p.dense(p.keyInputs(3, 1), "Tdense", "dense_shapes", p.hasDefault(5)),
			p.ragged(p.keyInputs(4, 1), "ragged_value_types"))
	},
	"ParseSingleExample": func(p parser) []example.Feature {
		return slices.Concat(
			p.sparse(p.keyAttr("sparse_keys"), "sparse_types"),
			p.dense(p.keyAttr("dense_keys"), "Tdense", "dense_shapes", p.hasDefault(1)))
	},
	"ParseSequenceExample": func(p parser) []example.Feature {
		lists, optional := p.keyAttr("feature_list_dense_keys"), p.keyAttr("feature_list_dense_missing_assumed_empty")
		return slices.Concat(
			p.context(p.keyAttr("context_sparse_keys"), p.keyAttr("context_dense_keys"), nil, 2),
			p.lists(p.keyAttr("feature_list_sparse_keys"), lists, nil, func(i int) bool { return slices.Contains(optional, lists[i]) }))
	},
	"ParseSequenceExampleV2": func(p parser) []example.Feature {
		optional := p.constant(8)
		return slices.Concat(
			p.context(p.keyInputs(2, 1), p.keyInputs(3, 1), p.keyInputs(4, 1), 9),
			p.lists(p.keyInputs(5, 1), p.keyInputs(6, 1), p.keyInputs(7, 1), func(i int) bool { return i >= len(optional.Data) || optional.Data[i] != 0 }))
	},
	"ParseSingleSequenceExample": func(p parser) []example.Feature {
		var keys [4][]string
		at := 2
		for i, types := range []string{"context_sparse_types", "Tcontext_dense", "feature_list_sparse_types", "feature_list_dense_types"} {
			keys[i], at = p.keyInputs(at, p.count(types)), at+p.count(types)
		}
		optional := p.keyInputs(1, 1)
		return slices.Concat(
			p.context(keys[0], keys[1], nil, at),
			p.lists(keys[2], keys[3], nil, func(i int) bool { return slices.Contains(optional, keys[3][i]) }))
	},
}

// parser is a node that parses Examples.
type parser struct {
	*graph.Node
	constants *graph.Constants
}

// maxKeys bounds the elements of a constant that is decoded, since a few bytes can declare a tensor of any size.
const maxKeys = 1 << 16

func (p parser) count(types string) int { return len(p.Attr(types).GetList().GetType()) }

// constant returns the value of an input, or the zero Tensor unless that is a small constant.
func (p parser) constant(input int) tensor.Tensor {
	sources := p.constants.Sources(p.Input(input))
	if len(sources) != 1 || elements(sources[0]) > maxKeys {
		return tensor.Tensor{}
	}
	value, err := tensor.FromProto(sources[0])
	if err != nil {
		return tensor.Tensor{}
	}
	return value
}

func elements(constant *tfpb.TensorProto) int64 {
	count, _ := example.Count(shapeOf(constant.GetTensorShape()))
	return count
}

func (p parser) keyAttr(name string) (keys []string) {
	for _, key := range p.Attr(name).GetList().GetS() {
		keys = append(keys, string(key))
	}
	return keys
}

// keyInputs returns the strings of count inputs, starting at first. It stops at an input
// that is not constant, since skipping that would pair later keys with the wrong types.
func (p parser) keyInputs(first, count int) (keys []string) {
	for i := range count {
		more := p.constant(first + i).Strings
		if len(more) == 0 || count > 1 && len(more) > 1 {
			break
		}
		keys = append(keys, more...)
	}
	return keys
}

// hasDefault returns a test for whether dense feature i may be missing. The defaults
// start at input first, and an empty one marks a required feature.
func (p parser) hasDefault(first int) func(int) bool {
	return func(i int) bool {
		sources := p.constants.Sources(p.Input(first + i))
		return len(sources) == 0 || slices.ContainsFunc(sources, func(t *tfpb.TensorProto) bool { return elements(t) > 0 })
	}
}

// typed returns an optional feature of any length for each key, as adjusted by edit.
// Only a damaged node has fewer types than keys.
func (p parser) typed(keys []string, typesAttr string, edit func(int, *example.Feature)) []example.Feature {
	types := p.Attr(typesAttr).GetList().GetType()
	features := make([]example.Feature, min(len(keys), len(types)))
	for i := range features {
		features[i] = example.Feature{Name: keys[i], Type: tensor.TypeName(types[i]), Shape: []int64{-1}, Optional: true}
		edit(i, &features[i])
	}
	return features
}

func (p parser) sparse(keys []string, typesAttr string) []example.Feature {
	return p.typed(keys, typesAttr, func(_ int, f *example.Feature) { f.Sparse = true })
}

func (p parser) ragged(keys []string, typesAttr string) []example.Feature {
	return p.typed(keys, typesAttr, func(_ int, f *example.Feature) { f.Ragged = true })
}

func (p parser) dense(keys []string, typesAttr, shapesAttr string, optional func(int) bool) []example.Feature {
	shapes := p.Attr(shapesAttr).GetList().GetShape()
	return p.typed(keys, typesAttr, func(i int, f *example.Feature) {
		if i < len(shapes) && !shapes[i].GetUnknownRank() {
			f.Shape = shapeOf(shapes[i])
		}
		f.Optional = slices.Contains(f.Shape, -1) || optional(i)
	})
}

// context returns the features of a SequenceExample that are not sequences.
func (p parser) context(sparse, dense, ragged []string, firstDefault int) []example.Feature {
	return slices.Concat(
		p.sparse(sparse, "context_sparse_types"),
		p.dense(dense, "Tcontext_dense", "context_dense_shapes", p.hasDefault(firstDefault)),
		p.ragged(ragged, "context_ragged_value_types"))
}

// lists returns the features of a SequenceExample that are sequences.
func (p parser) lists(sparse, dense, ragged []string, optional func(int) bool) []example.Feature {
	features := slices.Concat(
		p.sparse(sparse, "feature_list_sparse_types"),
		p.dense(dense, "feature_list_dense_types", "feature_list_dense_shapes", optional),
		p.ragged(ragged, "feature_list_ragged_value_types"))
	for i := range features {
		features[i].Sequence = true
	}
	return features
}

// takesScalar reports whether it parses one Example, not a vector of them.
func (p parser) takesScalar() bool {
	if p.Op() == "ParseSingleExample" || p.Op() == "ParseSingleSequenceExample" {
		return true
	}
	shape := p.Input(0).RecordedShape()
	return shape != nil && len(shape) == 0
}
