package tensorfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// npyFile lays a file out as NumPy's format description says.
func npyFile(descr, fortran, shape, data string) string {
	return withHeader(fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }  \n", descr, fortran, shape), data)
}

func withHeader(header, data string) string {
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data
}

func decode(content, dtype string) (tensor.Tensor, error) {
	want, _ := tensor.TypeNamed(dtype)
	return Decode([]byte(content), want)
}

var readable = [][3]string{
	{npyFile("'<f8'", "False", "()", "\x00\x00\x00\x00\x00\x00\xf8\x3f"), "float32", "1.5"},
	{npyFile("'>f4'", "False", "(1,)", "\x3f\xc0\x00\x00"), "float16", "[1.5]"},
	{npyFile("'<f2'", "False", "(1,)", "\x00\x3e"), "bfloat16", "[1.5]"},
	{npyFile("'|u1'", "True", "(2, 3)", "\x01\x04\x02\x05\x03\x06"), "int32", "[[1,2,3],[4,5,6]]"},
	{npyFile("'<i2'", "False", "(1,)", "\xfe\xff"), "int64", "[-2]"},
	{npyFile("'|b1'", "False", "(2,)", "\x01\x00"), "bool", "[true,false]"},
	{npyFile("'<U2'", "False", "(2,)", "\xe9\x00\x00\x00\x00\x00\x00\x00a\x00\x00\x00b\x00\x00\x00"), "string", `["é","ab"]`},
	{npyFile("'|S2'", "False", "(2,)", "a\x00\xff\xfe"), "string", `["a",{"b64":"//4="}]`},
	{npyFile("'|S2'", "True", "(2, 2)", "a\x00\x00\x00b\x00\x00\x00") + npyFile("'|i1'", "False", "(2, 2)", "\x02\x01\x00\x02"), "string",
		`[["a\u0000","b"],["","\u0000\u0000"]]`},
	{`{"b64": "/wA="}`, "string", `{"b64":"/wA="}`},
	{npyFile("'<f8'", "False", "(0,)", ""), "int32", "[]"},
	{npyFile("'?'", "False", "(1,)", "\x02"), "bool", "[true]"},
	{"[[], []]", "int32", "[[],[]]"},
	{"[[1, 2.5]]", "complex64", "[[1,2.5]]"},
	{"\ufeff [[1, 2.5],\r\n [NaN, -Infinity]]\n", "float32", `[[1,2.5],["NaN","-Infinity"]]`},
	{"\xff\xfe[\x001\x00]\x00", "int8", "[1]"},
	{"[3.0, 9007199254740993, 1e3]", "int64", "[3,9007199254740993,1000]"},
	{"18446744073709551615", "uint64", "18446744073709551615"},
	{`["NaN", {"b64": "//4="}]`, "string", `["NaN",{"b64":"//4="}]`},
}

func TestDecode(t *testing.T) {
	for _, test := range readable {
		value, err := decode(test[0], test[1])
		require.NoError(t, err, "%q", test[0])
		require.Equal(t, test[1], tensor.TypeName(value.Type))
		file, err := EncodeNPY(value)
		require.NoError(t, err)
		again, err := Decode(file, value.Type)
		require.NoError(t, err)
		for _, got := range []tensor.Tensor{value, again} {
			text, err := EncodeJSON(tensor.Value{Elements: got})
			require.NoError(t, err)
			require.Equal(t, test[2], string(text))
		}
	}
}

func TestOnlyStringsThatEndInNULGetLengths(t *testing.T) {
	for text, arrays := range map[string]int{`["a\u0000b", ""]`: 1, `["a", "b\u0000"]`: 2} {
		value, err := decode(text, "string")
		require.NoError(t, err)
		file, err := EncodeNPY(value)
		require.NoError(t, err)
		require.Equal(t, arrays, strings.Count(string(file), npyMagic), text)
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	twoBytes := npyFile("'|S2'", "False", "(1,)", "a\x00")
	for _, test := range [][3]string{
		{"", "float32", "it is empty"},
		{"1, 2, 3", "float32", "more than one JSON value"},
		{"[1, 2,]", "float32", "neither .npy nor JSON"},
		{"[[1, 2], [3]]", "float32", "rows differ in length"},
		{"[1, [2]]", "float32", "rows differ in length or depth"},
		{`{"x": [1]}`, "float32", "JSON object"},
		{"[1, null]", "float32", "at [1]: null is not of type float32"},
		{"[1.5]", "int32", "1.5 is not of type int32"},
		{"[2147483648]", "int32", "2147483648 does not fit int32"},
		{"[-1]", "uint64", "-1 does not fit uint64"},
		{"[18446744073709551615]", "int64", "does not fit int64"},
		{"[1e39]", "float32", "1e+39 is too large for float32"},
		{"[\"caf\xe9\"]", "string", "UTF-8"},
		{"PK\x03\x04", "float32", ".npz"},
		{"\x93NUMPY", "float32", "header is damaged"},
		{npyFile("'|O'", "False", "(1,)", "pickle"), "string", "not objects"},
		{npyFile("'<f4'", "False", "(2,)", "1234"), "float32", "cut short"},
		{twoBytes + twoBytes, "string", "several arrays"},
		{twoBytes + npyFile("'|i1'", "False", "()", "\x02"), "string", "several arrays"},
		{twoBytes + npyFile("'|i1'", "False", "(1,)", ""), "string", "cut short"},
		{twoBytes + npyFile("'|i1'", "False", "(1,)", "\x00"), "string", "the length 0, which must be from 1 to 2"},
		{twoBytes + npyFile("'|i1'", "False", "(1,)", "\x03"), "string", "the length 3, which must be from 1 to 2"},
		{npyFile("'<f4'", "False", "(4294967296, 4294967296)", ""), "float32", "too large"},
		{npyFile("'<f4'", "False", "(1,)", "1234"), "int32", "its type is float32, not int32"},
	} {
		_, err := decode(test[0], test[1])
		require.ErrorContains(t, err, test[2], "%q", test[0])
	}
}

func FuzzDecode(f *testing.F) {
	for _, test := range readable {
		dtype, _ := tensor.TypeNamed(test[1])
		f.Add([]byte(test[0]), int32(dtype))
	}
	for _, header := range headers {
		f.Add([]byte(withHeader(header, "abc")), int32(tfpb.DataType_DT_UINT8))
	}
	f.Fuzz(func(t *testing.T, content []byte, dtype int32) {
		if want := tfpb.DataType(dtype); tensor.KindOf(want) != tensor.Opaque {
			if value, err := Decode(content, want); err == nil {
				require.NoError(t, value.Check())
			}
		}
	})
}
