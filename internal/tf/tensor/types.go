package tensor

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Kind groups the data types that convert to one another.
type Kind int

// The kinds. Opaque covers resources, variants and whatever else has no plain value.
const (
	Opaque Kind = iota
	Bool
	Int
	Uint
	Float
	Complex
	String
)

type typeInfo struct {
	name string
	kind Kind
	size int
}

// types is an array, since it is read for each element of a tensor. An opaque type has the zero entry, or none.
var types = [...]typeInfo{
	tfpb.DataType_DT_BOOL:       {"bool", Bool, 1},
	tfpb.DataType_DT_INT8:       {"int8", Int, 1},
	tfpb.DataType_DT_INT16:      {"int16", Int, 2},
	tfpb.DataType_DT_INT32:      {"int32", Int, 4},
	tfpb.DataType_DT_INT64:      {"int64", Int, 8},
	tfpb.DataType_DT_UINT8:      {"uint8", Uint, 1},
	tfpb.DataType_DT_UINT16:     {"uint16", Uint, 2},
	tfpb.DataType_DT_UINT32:     {"uint32", Uint, 4},
	tfpb.DataType_DT_UINT64:     {"uint64", Uint, 8},
	tfpb.DataType_DT_HALF:       {"float16", Float, 2},
	tfpb.DataType_DT_BFLOAT16:   {"bfloat16", Float, 2},
	tfpb.DataType_DT_FLOAT:      {"float32", Float, 4},
	tfpb.DataType_DT_DOUBLE:     {"float64", Float, 8},
	tfpb.DataType_DT_COMPLEX64:  {"complex64", Complex, 8},
	tfpb.DataType_DT_COMPLEX128: {"complex128", Complex, 16},
	tfpb.DataType_DT_STRING:     {"string", String, 0},
}

func infoOf(t tfpb.DataType) typeInfo {
	if t < 0 || int(t) >= len(types) {
		return typeInfo{}
	}
	return types[t]
}

// KindOf returns a data type's kind.
func KindOf(t tfpb.DataType) Kind { return infoOf(t).kind }

// SizeOf returns the bytes per element, or 0 for strings and opaque types.
func SizeOf(t tfpb.DataType) int { return infoOf(t).size }

// TypeName returns a data type's name as NumPy spells it.
func TypeName(t tfpb.DataType) string {
	if info := infoOf(t); info.kind != Opaque {
		return info.name
	}
	return SpecName(t)
}

// TypeNamed returns the plain data type with a name from NumPy ("float32") or
// from TensorFlow's op definitions ("float").
func TypeNamed(name string) (tfpb.DataType, bool) {
	for i, info := range types {
		if t := tfpb.DataType(i); info.kind != Opaque && (name == info.name || name == SpecName(t)) {
			return t, true
		}
	}
	return tfpb.DataType_DT_INVALID, false
}

// SpecName returns a data type's name as op definitions spell it.
func SpecName(t tfpb.DataType) string {
	return strings.ToLower(strings.TrimPrefix(t.String(), "DT_"))
}
