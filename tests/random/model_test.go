package random

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const (
	float32Type = tfpb.DataType_DT_FLOAT
	int32Type   = tfpb.DataType_DT_INT32
)

// value is the name of a tensor, and the shape that tracing would record, if the model has it.
type value struct {
	name  string
	shape []int64
}

func (v value) width() int64 { return v.shape[len(v.shape)-1] }

// withWidth returns its shape with other last sizes in place of the last.
func (v value) withWidth(sizes ...int64) []int64 {
	return slices.Concat(v.shape[:len(v.shape)-1], sizes)
}

// model is a random graph while it is built.
type model struct {
	*rand.Rand
	nodes []*tfpb.NodeDef
	// inputs holds the placeholders so far, and variables the value of each by its handle.
	inputs     []value
	variables  map[string]tensor.Tensor
	signatures map[string]signature
}

type signature struct{ inputs, outputs []value }

func pick[T any](m *model, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *model) oneIn(n int) bool { return m.IntN(n) == 0 }

func shapeAttr(shape []int64) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: tfpb.Shape(append([]int64{}, shape...))}}
}

func intsAttr(values ...int64) *tfpb.AttrValue {
	return tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: values})
}

// node adds one. An argument is a value, attributes, or a constant: a float64, an int or a []int64.
func (m *model) node(op string, args ...any) value {
	node := &tfpb.NodeDef{Op: op, Attr: opdef.Attrs{}}
	for _, arg := range args {
		switch arg := arg.(type) {
		case value:
			node.Input = append(node.Input, arg.name)
		case opdef.Attrs:
			maps.Copy(node.GetAttr(), arg)
		case float64:
			t := tensor.Tensor{Type: float32Type}
			t.AppendFloat(arg)
			node.Input = append(node.Input, m.constant(t).name)
		case int:
			node.Input = append(node.Input, m.integers(nil, int64(arg)).name)
		case []int64:
			node.Input = append(node.Input, m.integers([]int64{int64(len(arg))}, arg...).name)
		default:
			panic(arg)
		}
	}
	node.Name = fmt.Sprint(op, "_", len(m.nodes))
	m.nodes = append(m.nodes, node)
	return value{name: node.GetName()}
}

func typed(name string, dtype tfpb.DataType) opdef.Attrs {
	return opdef.Attrs{name: tfpb.TypeAttr(dtype)}
}
func number(name string, n int) opdef.Attrs { return opdef.Attrs{name: tfpb.IntAttr(int64(n))} }
func text(name, s string) opdef.Attrs       { return opdef.Attrs{name: tfpb.StringAttr(s)} }
func set(name string, on bool) opdef.Attrs  { return opdef.Attrs{name: tfpb.BoolAttr(on)} }

// op adds a node on floats, and intOp one on sizes.
func (m *model) op(op string, args ...any) value {
	return m.node(op, append(args, typed("T", float32Type))...)
}

func (m *model) intOp(op string, args ...any) value {
	return m.node(op, append(args, typed("T", int32Type))...)
}

// traced records the shape of a tensor.
func (m *model) traced(v value, shape ...int64) value {
	node := m.nodes[slices.IndexFunc(m.nodes, func(n *tfpb.NodeDef) bool { return n.GetName() == v.name })]
	node.Attr["_output_shapes"] = tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShapeProto{shapeAttr(shape).GetShape()}})
	return value{v.name, shape}
}

func (m *model) constant(t tensor.Tensor) value {
	return value{m.node("Const", typed("dtype", t.Type), opdef.Attrs{"value": tfpb.TensorAttr(t.Proto())}).name, t.Shape}
}

func (m *model) integers(shape []int64, values ...int64) value {
	t := tensor.Tensor{Type: int32Type, Shape: shape}
	for _, v := range values {
		t.AppendBits(uint64(v))
	}
	return m.constant(t)
}

// size returns that of one axis of x.
func (m *model) size(x value, axis int64) value {
	return m.intOp("StridedSlice", m.op("Shape", x), []int64{axis}, []int64{axis + 1}, []int64{1}, typed("Index", int32Type), number("shrink_axis_mask", 1))
}

func (m *model) pack(sizes ...any) value {
	return m.intOp("Pack", append(sizes, number("N", len(sizes)))...)
}

func (m *model) input(shape ...int64) value {
	m.inputs = append(m.inputs, m.traced(m.node("Placeholder", typed("dtype", float32Type), opdef.Attrs{"shape": shapeAttr(shape)}), shape...))
	return m.inputs[len(m.inputs)-1]
}

func (m *model) normal(spread float64, shape ...int64) tensor.Tensor {
	t := tensor.Tensor{Type: float32Type, Shape: shape}
	count, _ := tensor.Count(shape)
	for range count {
		t.AppendFloat(spread * m.NormFloat64())
	}
	return t
}

// weight returns a constant or a variable, for sums of some terms. Now and then a signature assigns the variable.
func (m *model) weight(terms int64, shape ...int64) value {
	t := m.normal(1/math.Sqrt(float64(terms)), shape...)
	// TensorFlow drops arithmetic with constant zeros and ones, which is how biases and gains start.
	if len(shape) == 1 && m.oneIn(5) {
		t.Data = nil
		for start := pick(m, 0.0, 1.0); t.Len() < int(shape[0]); {
			t.AppendFloat(start)
		}
	}
	if m.oneIn(3) {
		return m.constant(t)
	}
	return m.variable(t, m.oneIn(15))
}

func (m *model) variable(t tensor.Tensor, assigned bool) value {
	shape := t.Shape
	dtype, declared := typed("dtype", float32Type), shapeAttr(shape)
	if assigned {
		declared.GetShape().Dim, declared.GetShape().UnknownRank = nil, true // as TensorFlow asks of one whose shape may change
	}
	handle := m.node("VarHandleOp", dtype, opdef.Attrs{"shape": declared}, text("shared_name", fmt.Sprint("v", len(m.nodes))))
	m.variables[handle.name] = t
	if assigned {
		given := m.traced(m.node("Placeholder", dtype), shape...)
		done := m.op("Identity", given, value{name: "^" + m.node("AssignVariableOp", handle, given, dtype).name})
		m.signatures["assign "+handle.name] = signature{[]value{given}, []value{done}}
	}
	return m.traced(m.node("ReadVariableOp", handle, dtype), shape...)
}

// newModel returns a few layers on sequences or on images. Besides the whole, each start and end of them may be a signature.
func newModel(seed uint64) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), variables: map[string]tensor.Tensor{}, signatures: map[string]signature{}}
	layers, shape := []func(value) value{m.dense, m.dense, m.norm, m.norm, m.attention, m.attention, m.activation}, []int64{-1, -1, 4}
	if m.oneIn(4) {
		layers, shape = []func(value) value{m.convolution, m.convolution, m.batchNorm, m.pooling, m.activation}, []int64{-1, -1, -1, 4}
	}
	x := m.input(shape...)
	if m.oneIn(4) {
		m.op("Exit", m.op("Enter", 0.0, text("frame_name", "unrelated"))) // a trace of TensorFlow 1's loops
	}
	var middle value
	for i := range 1 + m.IntN(4) {
		if i > 0 && m.oneIn(6) {
			m.signatures["start"] = signature{slices.Clone(m.inputs), []value{x}}
		}
		if i > 0 && m.oneIn(4) {
			middle = x
		}
		y := pick(m, layers...)(x)
		if m.oneIn(3) && slices.Equal(x.shape, y.shape) {
			y = m.traced(m.op("AddV2", y, x), x.shape...)
		}
		x = y
	}
	m.signatures["serving_default"] = signature{m.inputs, []value{x}}
	if middle.name != "" {
		m.signatures["end"] = signature{append([]value{middle}, m.inputs[1:]...), []value{x}}
	}
	return m
}

// save writes a SavedModel, and returns its folder.
func (m *model) save(t *testing.T) string {
	dir := t.TempDir()
	meta := &tfpb.MetaGraphDef{MetaInfoDef: &tfpb.MetaGraphDef_MetaInfoDef{Tags: []string{"serve"}}, SignatureDef: map[string]*tfpb.SignatureDef{}}
	infos := func(values []value) map[string]*tfpb.TensorInfo {
		all := map[string]*tfpb.TensorInfo{}
		for _, v := range values {
			all[v.name] = &tfpb.TensorInfo{Encoding: &tfpb.TensorInfo_Name{Name: v.name + ":0"}, Dtype: float32Type}
		}
		return all
	}
	for key, s := range m.signatures {
		meta.SignatureDef[key] = &tfpb.SignatureDef{Inputs: infos(s.inputs), Outputs: infos(s.outputs)}
	}

	harness.Write(t, "", dir, "variables", "variables.index")
	writer, err := checkpoint.Create(filepath.Join(dir, "variables", "variables"))
	require.NoError(t, err)
	texts := func(s string) value {
		return m.constant(tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{1}, Strings: []string{s}})
	}
	prefix := m.constant(tensor.Tensor{Type: tfpb.DataType_DT_STRING, Strings: []string{""}})
	var assignments []any
	for _, handle := range slices.Sorted(maps.Keys(m.variables)) {
		require.NoError(t, writer.AddTensor(handle, m.variables[handle]))
		saved := m.node("RestoreV2", prefix, texts(handle), texts(""), opdef.Attrs{"dtypes": tfpb.TypesAttr([]tfpb.DataType{float32Type})})
		assignments = append(assignments, value{name: "^" + m.node("AssignVariableOp", value{name: handle}, saved, typed("dtype", float32Type)).name})
	}
	require.NoError(t, writer.Finish())
	meta.SaverDef = &tfpb.SaverDef{FilenameTensorName: prefix.name + ":0", RestoreOpName: m.node("NoOp", assignments...).name, Version: tfpb.SaverDef_V2}

	meta.GraphDef = &tfpb.GraphDef{Node: m.nodes, Versions: &tfpb.VersionDef{Producer: tfpb.GraphVersion}}
	file, err := proto.Marshal(&tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{meta}})
	require.NoError(t, err)
	harness.Write(t, file, dir, "saved_model.pb")
	return dir
}
