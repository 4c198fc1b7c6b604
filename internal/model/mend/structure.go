package mend

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// leaf is what a nest of Python lists and dictionaries holds: a description of a tensor, or a plain value.
type leaf struct {
	// name is the leaf's preferred name. path spells out its whole position, and is used if names clash.
	name, path string
	value      *tfpb.StructuredValue
}

// item is an element of a list, a tuple or a dictionary.
type item struct {
	key   string
	value *tfpb.StructuredValue
}

// itemsOf returns the elements of a nest, in the order in which a function takes them, and whether their keys are names.
func itemsOf(v *tfpb.StructuredValue) (items []item, named bool) {
	for i, element := range elementsOf(v) {
		items = append(items, item{strconv.Itoa(i), element})
	}
	fields := v.GetDictValue().GetFields()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		items = append(items, item{key, fields[key]})
	}
	for _, pair := range v.GetNamedTupleValue().GetValues() {
		items = append(items, item{pair.GetKey(), pair.GetValue()})
	}
	return items, v.GetDictValue() != nil || v.GetNamedTupleValue() != nil
}

// elementsOf returns the elements of a list or a tuple.
func elementsOf(v *tfpb.StructuredValue) []*tfpb.StructuredValue {
	if v.GetListValue() != nil {
		return v.GetListValue().GetValues()
	}
	return v.GetTupleValue().GetValues()
}

// flatten appends the leaves of a nest. A leaf in a dictionary or a named tuple takes its key as its preferred name.
func flatten(leaves []leaf, nest leaf) []leaf {
	items, named := itemsOf(nest.value)
	if len(items) == 0 {
		return append(leaves, nest)
	}
	for _, it := range items {
		inner := leaf{joined(nest.name, it.key), joined(nest.path, it.key), it.value}
		if named {
			inner.name = it.key
		}
		leaves = flatten(leaves, inner)
	}
	return leaves
}

func joined(outer, inner string) string { return outer[:min(len(outer), maxPath)] + "_" + inner }

// port is an input or an output of a signature.
type port struct {
	name string
	// info lacks the names of its tensors, which setNames gives it.
	info *tfpb.TensorInfo
	// types holds the types of the port's tensors, in the order in which a function takes them.
	types []tfpb.DataType
	// fallback is an input's default, or nil.
	fallback *tfpb.TensorProto
}

// portOf returns the port for a leaf, which has no types if the leaf is a plain value.
// It reports false for a value that a signature cannot pass, such as a variable or a dataset.
func portOf(l leaf) (port, bool) {
	dense := func(dtype tfpb.DataType, shape *tfpb.TensorShapeProto) *tfpb.TensorInfo {
		return &tfpb.TensorInfo{Dtype: dtype, TensorShape: shape}
	}
	p, spec := port{name: l.name}, l.value.GetTypeSpecValue()
	state := elementsOf(spec.GetTypeState())
	switch class := spec.GetTypeSpecClass(); {
	case l.value.GetTensorSpecValue() != nil:
		p.info = dense(l.value.GetTensorSpecValue().GetDtype(), l.value.GetTensorSpecValue().GetShape())
		p.types = []tfpb.DataType{p.info.GetDtype()}
	case l.value.GetBoundedTensorSpecValue() != nil:
		p.info = dense(l.value.GetBoundedTensorSpecValue().GetDtype(), l.value.GetBoundedTensorSpecValue().GetShape())
		p.types = []tfpb.DataType{p.info.GetDtype()}
	case spec == nil:
		return p, true
	// A sparse spec's state is the shape and the type. Its tensors are the indices, the values and the dense shape.
	case class == tfpb.TypeSpecProto_SPARSE_TENSOR_SPEC && len(state) == 2:
		p.info = dense(state[1].GetTensorDtypeValue(), state[0].GetTensorShapeValue())
		p.info.Encoding = &tfpb.TensorInfo_CooSparse_{CooSparse: &tfpb.TensorInfo_CooSparse{}}
		p.types = []tfpb.DataType{tfpb.DataType_DT_INT64, p.info.GetDtype(), tfpb.DataType_DT_INT64}
	// A ragged spec's state also has the ragged rank and the type of the row splits. Its
	// tensors are the values, then the splits.
	case class == tfpb.TypeSpecProto_RAGGED_TENSOR_SPEC && len(state) == 4:
		rank := state[2].GetInt64Value()
		if rank < 0 || rank > maxRaggedRank {
			return p, false
		}
		composite := &tfpb.TensorInfo_CompositeTensor{TypeSpec: spec}
		composite.Components = append(composite.Components, dense(state[1].GetTensorDtypeValue(), valuesShape(state[0].GetTensorShapeValue(), int(rank))))
		for range rank {
			composite.Components = append(composite.Components, dense(state[3].GetTensorDtypeValue(), tfpb.Shape([]int64{-1})))
		}
		p.info = &tfpb.TensorInfo{Encoding: &tfpb.TensorInfo_CompositeTensor_{CompositeTensor: composite}}
		for _, component := range composite.GetComponents() {
			p.types = append(p.types, component.GetDtype())
		}
	default:
		return p, false
	}
	return p, !slices.ContainsFunc(p.types, func(t tfpb.DataType) bool { return tensor.KindOf(t) == tensor.Opaque })
}

// valuesShape returns the shape of the values of a ragged tensor.
func valuesShape(whole *tfpb.TensorShapeProto, raggedRank int) *tfpb.TensorShapeProto {
	if len(whole.GetDim()) <= raggedRank {
		return &tfpb.TensorShapeProto{UnknownRank: true}
	}
	return &tfpb.TensorShapeProto{Dim: append([]*tfpb.TensorShapeProto_Dim{{Size: -1}}, whole.GetDim()[raggedRank+1:]...)}
}

// shapeOf returns the shape of one of its tensors.
func (p port) shapeOf(i int) *tfpb.TensorShapeProto {
	shape := p.info.GetTensorShape()
	if composite := p.info.GetCompositeTensor(); composite != nil {
		return composite.GetComponents()[i].GetTensorShape()
	}
	if p.info.GetCooSparse() != nil {
		rank := int64(len(shape.GetDim()))
		if shape.GetUnknownRank() {
			rank = -1
		}
		return tfpb.Shape([][]int64{{-1, rank}, {-1}, {rank}}[i])
	}
	if shape == nil {
		return &tfpb.TensorShapeProto{}
	}
	return shape
}

// setNames records the names of the main body's tensors that make up the port.
func (p port) setNames(names []string) {
	switch sparse, composite := p.info.GetCooSparse(), p.info.GetCompositeTensor(); {
	case sparse != nil:
		sparse.IndicesTensorName, sparse.ValuesTensorName, sparse.DenseShapeTensorName = names[0], names[1], names[2]
	case composite != nil:
		for i, component := range composite.GetComponents() {
			component.Encoding = &tfpb.TensorInfo_Name{Name: names[i]}
		}
	default:
		p.info.Encoding = &tfpb.TensorInfo_Name{Name: names[0]}
	}
}

// portsOf returns the ports among some leaves, with distinct names. It reports false if any leaf cannot be passed.
func portsOf(leaves []leaf) (ports []port, ok bool) {
	var paths []string
	wanted := map[string]int{}
	for _, l := range leaves {
		p, ok := portOf(l)
		if !ok {
			return nil, false
		}
		if len(p.types) > 0 {
			ports, paths = append(ports, p), append(paths, l.path)
			wanted[p.name]++
		}
	}
	taken := names{}
	for i := range ports {
		if wanted[ports[i].name] > 1 {
			ports[i].name = paths[i]
		}
		ports[i].name = taken.fresh(ports[i].name)
	}
	return ports, true
}

func allTypes(ports []port) (types []tfpb.DataType) {
	for _, p := range ports {
		types = append(types, p.types...)
	}
	return types
}

// names holds the names that are taken, each with the last suffix that fresh gave it.
type names map[string]int

// fresh takes a name, or if that is taken, the first free one of name_1, name_2 and so on.
func (n names) fresh(base string) string {
	name := base
	for _, taken := n[name]; taken; _, taken = n[name] {
		n[base]++
		name = fmt.Sprint(base, "_", n[base])
	}
	n[name] = 0
	return name
}
