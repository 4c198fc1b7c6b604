package text

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const (
	int32Type  = tfpb.DataType_DT_INT32
	int64Type  = tfpb.DataType_DT_INT64
	stringType = tfpb.DataType_DT_STRING
)

var indexTypes = []tfpb.DataType{int32Type, int64Type}

type element interface {
	bool | uint8 | int32 | int64 | float32 | float64 | string
}

func vector[T element](values ...T) tensor.Tensor {
	t := tensor.Tensor{Shape: []int64{int64(len(values))}}
	switch values := any(values).(type) {
	case []string:
		t.Type, t.Strings = stringType, values
		return t
	case []bool:
		t.Type = tfpb.DataType_DT_BOOL
	case []uint8:
		t.Type = tfpb.DataType_DT_UINT8
	case []int32:
		t.Type = int32Type
	case []int64:
		t.Type = int64Type
	case []float32:
		t.Type = tfpb.DataType_DT_FLOAT
	case []float64:
		t.Type = tfpb.DataType_DT_DOUBLE
	}
	t.Data, _ = binary.Append(nil, binary.LittleEndian, values)
	return t
}

func scalar[T element](value T) tensor.Tensor { return shaped(vector(value)) }

func shaped(t tensor.Tensor, shape ...int) tensor.Tensor {
	t.Shape = nil
	for _, size := range shape {
		t.Shape = append(t.Shape, int64(size))
	}
	return t
}

// ints returns a vector of any integer type.
func ints(dtype tfpb.DataType, values ...int) tensor.Tensor {
	t := tensor.Tensor{Type: dtype}
	for _, value := range values {
		t.AppendBits(uint64(value))
	}
	return shaped(t, len(values))
}

// ragged returns rows as their values and their row splits.
func ragged[T element](rows [][]T, splitsType tfpb.DataType) (values, splits tensor.Tensor) {
	var flat []T
	bounds := []int{0}
	for _, row := range rows {
		flat = append(flat, row...)
		bounds = append(bounds, len(flat))
	}
	return vector(flat...), ints(splitsType, bounds...)
}

var (
	// validPiece is a word, a space, or any character. Most that Unicode assigns are in the first two planes.
	validPiece = rapid.OneOf(
		rapid.SampledFrom(strings.Fields("the a Hello WORLD don't 42 3.14 , . !? ( ) - café e\u0301 İß ﬁ Привет 日本語 かな 한글 مَرْحَبًا नमस्ते ไทย 😀 \ufffd \x00 \u200d")),
		rapid.Just(" "),
		rapid.SampledFrom([]string{" ", "  ", "\t", "\n", "\u0085", "\u00a0", "\u1680", "\u2028", "\u3000"}),
		rapid.Map(rapid.OneOf(rapid.Int32Range(0, 0x3400), rapid.Int32Range(0, 0x1ffff), rapid.Int32Range(0, utf8.MaxRune)),
			func(char rune) string { return string(char) }),
	)
	invalidPiece = rapid.SampledFrom([]string{"\x80", "\xc3", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf0\x9f\x98", "\xf4\x90\x80\x80", "\xff"})

	// validText mixes scripts, marks and kinds of whitespace; anyText also has invalid UTF-8.
	validText = textOf(validPiece)
	anyText   = textOf(rapid.OneOf(validPiece, validPiece, validPiece, invalidPiece))
)

// textOf joins pieces.
func textOf(piece *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(piece, 0, 24), func(pieces []string) string { return strings.Join(pieces, "") })
}

// batchOf draws a few elements, or none.
func batchOf[T any](element *rapid.Generator[T]) *rapid.Generator[[]T] {
	return rapid.SliceOfN(element, 0, 6)
}

// drawTensor draws each element of a tensor of a shape.
func drawTensor[T element](t *rapid.T, each *rapid.Generator[T], shape ...int) tensor.Tensor {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return shaped(vector(rapid.SliceOfN(each, count, count).Draw(t, "elements")...), shape...)
}
