package example

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// values gathers the values of one feature.
type values struct {
	dtype string
	count int64
	// encoded holds packed numbers, or a field for each string.
	encoded []byte
}

var jsonNumber = reflect.TypeFor[json.Number]()

// bare returns what an interface or a pointer holds, which is invalid for nil.
func bare(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return v
}

// unwrap is bare, and also treats a nil slice as no value.
func unwrap(v reflect.Value) reflect.Value {
	if v = bare(v); v.Kind() == reflect.Slice && v.IsNil() {
		return reflect.Value{}
	}
	return v
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

func isText(v reflect.Value) bool { return v.Kind() == reflect.String && v.Type() != jsonNumber }

// isList reports whether v is a slice or an array. A []byte counts as a string instead, unless dtype is numeric.
func isList(v reflect.Value, dtype string) bool {
	return v.Kind() == reflect.Array || v.Kind() == reflect.Slice && (dtype == Float || dtype == Int || !isBytes(v))
}

// ownType infers a type from a value or a flat list. It is "" for an empty list.
func ownType(v reflect.Value) (dtype string) {
	if !isList(v, "") {
		return typeOfOne(v)
	}
	for i := range v.Len() {
		if dtype = typeOfOne(bare(v.Index(i))); dtype != Int {
			break
		}
	}
	return dtype
}

func typeOfOne(v reflect.Value) string {
	switch {
	case v.CanFloat():
		return Float
	case isText(v) || isBytes(v):
		return String
	case v.Kind() == reflect.String:
		if _, err := strconv.ParseInt(v.String(), 10, 64); err != nil {
			return Float
		}
	}
	return Int
}

// addShaped adds a lone value, a flat list, or lists that are nested as the shape is.
func (vs *values) addShaped(v reflect.Value, shape []int64) error {
	if len(shape) > 1 && isList(v, vs.dtype) && v.Len() > 0 && isList(bare(v.Index(0)), vs.dtype) {
		return vs.addRows(v, shape)
	}
	before := vs.count
	if err := vs.addFlat(v); err != nil {
		return err
	}
	switch want, fixed := Count(shape); {
	case fixed && vs.count-before != want:
		return fmt.Errorf("has %s, but its shape %s takes %d", counted(vs.count-before), shapeText(shape), want)
	case !fixed && want > 0 && (vs.count-before)%want != 0:
		return fmt.Errorf("has %s, but its shape %s takes a multiple of %d", counted(vs.count-before), shapeText(shape), want)
	}
	return nil
}

func counted(count int64) string {
	if count == 1 {
		return "1 value"
	}
	return fmt.Sprint(count, " values")
}

func (vs *values) addRows(rows reflect.Value, shape []int64) error {
	if shape[0] >= 0 && int64(rows.Len()) != shape[0] {
		return fmt.Errorf("has %d rows, but its shape %s takes %d", rows.Len(), shapeText(shape), shape[0])
	}
	for i := range rows.Len() {
		if err := vs.addShaped(bare(rows.Index(i)), shape[1:]); err != nil {
			return fmt.Errorf("in row %d %w", i, err)
		}
	}
	return nil
}

func (vs *values) addFlat(v reflect.Value) error {
	if !isList(v, vs.dtype) {
		return vs.addOne(v)
	}
	for i := range v.Len() {
		if err := vs.addOne(bare(v.Index(i))); err != nil {
			return err
		}
	}
	return nil
}

func (vs *values) addOne(v reflect.Value) error {
	fits := false
	switch vs.dtype {
	case Float:
		var x float32
		x, fits = asFloat(v)
		vs.encoded = protowire.AppendFixed32(vs.encoded, math.Float32bits(x))
	case Int:
		var n int64
		n, fits = asInt(v)
		vs.encoded = protowire.AppendVarint(vs.encoded, uint64(n))
	case String:
		if fits = isText(v) || isBytes(v); isBytes(v) {
			vs.encoded = appendField(vs.encoded, itemField, v.Bytes())
		} else if fits {
			vs.encoded = append(appendHeader(vs.encoded, itemField, v.Len()), v.String()...)
		}
	}
	if !fits {
		return fmt.Errorf("is of type %s, which cannot hold %s", vs.dtype, describe(v))
	}
	vs.count++
	return nil
}

// asFloat rounds a number, unless it is too large. It also takes the strings that stand in JSON for NaN and the infinities.
func asFloat(v reflect.Value) (float32, bool) {
	switch {
	case v.CanFloat():
		x := float32(v.Float())
		return x, math.IsInf(float64(x), 0) == math.IsInf(v.Float(), 0)
	case v.CanUint():
		return float32(v.Uint()), true
	case v.Kind() == reflect.String:
		text := v.String()
		x, err := strconv.ParseFloat(text, 32)
		return float32(x), err == nil && (!isText(v) || text == "NaN" || text == "Infinity" || text == "-Infinity")
	}
	n, ok := asInt(v)
	return float32(n), ok
}

// asInt is exact. It takes a whole float, such as 3.0, unless that is so large that it may have been rounded.
func asInt(v reflect.Value) (int64, bool) {
	whole := func(x, limit float64) (int64, bool) { return int64(x), x == math.Trunc(x) && math.Abs(x) < limit }
	switch {
	case v.CanInt():
		return v.Int(), true
	case v.CanUint():
		return int64(v.Uint()), v.Uint() <= math.MaxInt64
	case v.Kind() == reflect.Float32:
		return whole(v.Float(), 1<<24)
	case v.Kind() == reflect.Float64:
		return whole(v.Float(), 1<<53)
	case v.Kind() == reflect.Bool && v.Bool():
		return 1, true
	case v.Kind() == reflect.Bool:
		return 0, true
	case v.Kind() != reflect.String || isText(v):
		return 0, false
	}
	if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
		return n, true
	}
	x, err := strconv.ParseFloat(v.String(), 64)
	n, ok := whole(x, 1<<53)
	return n, ok && err == nil
}

// describe names a value that does not fit, briefly.
func describe(v reflect.Value) string {
	switch {
	case !v.IsValid():
		return "a null in a list"
	case isText(v):
		return fmt.Sprintf("the string %.40q", v.String())
	case v.Kind() == reflect.String:
		return fmt.Sprintf("the number %.40s", v.String())
	case v.CanFloat():
		return fmt.Sprint("the float ", v)
	case v.CanInt() || v.CanUint():
		return fmt.Sprint("the number ", v)
	case v.Kind() == reflect.Bool:
		return fmt.Sprint("the bool ", v)
	case isList(v, Int):
		return "lists nested deeper than its shape"
	case v.Kind() == reflect.Map:
		return "an object"
	}
	return "a " + v.Type().String()
}

// appendTo appends the fields of a Feature message.
func (vs *values) appendTo(feature []byte) []byte {
	field := protowire.Number(int64ListField)
	switch vs.dtype {
	case "":
		return feature
	case String:
		return appendField(feature, bytesListField, vs.encoded)
	case Float:
		field = floatListField
	}
	if vs.count == 0 {
		return appendField(feature, field, nil)
	}
	return appendField(appendHeader(feature, field, sizeOfField(len(vs.encoded))), itemField, vs.encoded)
}
