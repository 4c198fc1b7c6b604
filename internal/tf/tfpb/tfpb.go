// Package tfpb holds TensorFlow's wire formats: models, graphs, op and kernel
// definitions. They live under our own proto package, so that they link beside
// any binding's copy.
package tfpb

//go:generate ../../../scripts/protoc.sh opbridge_tf.proto

// GraphVersion is that of TensorFlow 2.8, for the graphs that we write. At 0, TensorFlow
// reads a scalar placeholder as unknown, and more.
const GraphVersion = 987

// TypeAttr returns an attribute that holds a data type.
func TypeAttr(t DataType) *AttrValue { return &AttrValue{Value: &AttrValue_Type{Type: t}} }

// BoolAttr returns an attribute that holds a bool.
func BoolAttr(b bool) *AttrValue { return &AttrValue{Value: &AttrValue_B{B: b}} }

// IntAttr returns an attribute that holds an integer.
func IntAttr(i int64) *AttrValue { return &AttrValue{Value: &AttrValue_I{I: i}} }

// FloatAttr returns an attribute that holds a float.
func FloatAttr(f float32) *AttrValue { return &AttrValue{Value: &AttrValue_F{F: f}} }

// StringAttr returns an attribute that holds a string.
func StringAttr(s string) *AttrValue { return &AttrValue{Value: &AttrValue_S{S: []byte(s)}} }

// ListAttr returns an attribute that holds a list.
func ListAttr(list *AttrValue_ListValue) *AttrValue {
	return &AttrValue{Value: &AttrValue_List{List: list}}
}

// TypesAttr returns an attribute that holds a list of data types.
func TypesAttr(types []DataType) *AttrValue { return ListAttr(&AttrValue_ListValue{Type: types}) }

// FuncAttr returns an attribute that names a function.
func FuncAttr(name string) *AttrValue {
	return &AttrValue{Value: &AttrValue_Func{Func: &NameAttrList{Name: name}}}
}

// Shape returns a shape of known rank.
func Shape(dims []int64) *TensorShapeProto {
	shape := &TensorShapeProto{}
	for _, size := range dims {
		shape.Dim = append(shape.Dim, &TensorShapeProto_Dim{Size: size})
	}
	return shape
}

// ShapeAttr returns an attribute that holds a shape.
func ShapeAttr(shape *TensorShapeProto) *AttrValue {
	return &AttrValue{Value: &AttrValue_Shape{Shape: shape}}
}

// TensorAttr returns an attribute that holds a tensor.
func TensorAttr(t *TensorProto) *AttrValue { return &AttrValue{Value: &AttrValue_Tensor{Tensor: t}} }
