package mend

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// defaultOf returns the default of a Python parameter as a tensor that fits an input, or nil.
func defaultOf(value *tfpb.StructuredValue, input *tfpb.TensorInfo) *tfpb.TensorProto {
	converted := cmp.Or(value.GetTensorValue(), value.GetNumpyValue())
	if converted == nil {
		t := tensor.Tensor{Type: input.GetDtype()}
		for inner := value; inner.GetListValue() != nil || inner.GetTupleValue() != nil; {
			elements := elementsOf(inner)
			t.Shape, inner = append(t.Shape, int64(len(elements))), nil
			if len(elements) > 0 {
				inner = elements[0]
			}
		}
		if len(t.Shape) > tensor.MaxRank || !appendValues(&t, value, t.Shape) {
			return nil
		}
		converted = t.Proto()
	}
	if converted.GetDtype() != input.GetDtype() || !allows(input.GetTensorShape(), converted.GetTensorShape()) {
		return nil
	}
	return converted
}

// appendValues appends the elements of value, nested lists of the given shape, to t. It
// reports whether they have that shape and fit t's type.
func appendValues(t *tensor.Tensor, value *tfpb.StructuredValue, shape []int64) bool {
	if len(shape) > 0 {
		elements := elementsOf(value)
		return (value.GetListValue() != nil || value.GetTupleValue() != nil) && int64(len(elements)) == shape[0] &&
			!slices.ContainsFunc(elements, func(e *tfpb.StructuredValue) bool { return !appendValues(t, e, shape[1:]) })
	}
	kind := tensor.KindOf(t.Type)
	switch v := value.GetKind().(type) {
	case *tfpb.StructuredValue_StringValue:
		t.Strings = append(t.Strings, v.StringValue)
		return t.Type == tfpb.DataType_DT_STRING
	case *tfpb.StructuredValue_BoolValue:
		t.Data = append(t.Data, 0)
		if v.BoolValue {
			t.Data[len(t.Data)-1] = 1
		}
		return t.Type == tfpb.DataType_DT_BOOL
	case *tfpb.StructuredValue_Float64Value:
		if kind == tensor.Float {
			t.AppendFloat(v.Float64Value)
			return true
		}
	case *tfpb.StructuredValue_Int64Value:
		switch kind {
		case tensor.Float:
			t.AppendFloat(float64(v.Int64Value))
			return true
		case tensor.Int, tensor.Uint:
			t.AppendBits(uint64(v.Int64Value))
			return t.Int(t.Len()-1) == v.Int64Value && (kind == tensor.Int || v.Int64Value >= 0)
		}
	}
	return false
}
