package tensorfile

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// maxEmptyLists bounds the JSON of an empty tensor. A shape such as [1e9, 0] costs TensorFlow nothing, but is a billion lists.
const maxEmptyLists = 1 << 20

// ErrEmptyLists is the error for an empty tensor with huge dimensions.
var ErrEmptyLists = errors.New("it holds no values, but would take over a million empty lists")

// CheckWritable returns ErrEmptyLists, or nil if a Writer may be given the value.
func CheckWritable(v tensor.Value) error {
	if empty := slices.Index(v.Elements.Shape, 0); empty >= 0 {
		innermost, err := tensor.Count(v.Elements.Shape[:empty])
		if err != nil || innermost > maxEmptyLists/max(empty, 1) {
			return ErrEmptyLists
		}
	}
	return nil
}

// EncodeJSON returns a value as the JSON that DecodeValue reads.
func EncodeJSON(v tensor.Value) ([]byte, error) {
	var text guardedBuffer
	err := CheckWritable(v)
	if err == nil {
		w := &Writer{Out: bufio.NewWriter(&text)}
		w.Value(v)
		err = cmp.Or(w.Err(), w.Out.Flush())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write a tensor of shape %v as JSON: %w", v.Shape(), err)
	}
	return text, nil
}

// guardedBuffer fails in place of taking more memory than there is.
type guardedBuffer []byte

func (b *guardedBuffer) Write(more []byte) (_ int, err error) {
	if *b, err = memory.Append(*b, more...); err != nil {
		return 0, err
	}
	return len(more), nil
}

// Writer writes JSON as it goes. It does nothing after its first error.
type Writer struct {
	Out *bufio.Writer
	// AsServing spells floats as TensorFlow Serving does, and Base64 writes every string as {"b64": "…"}.
	AsServing, Base64 bool

	err     error
	scratch [40]byte
}

// Err returns the writer's first error, or nil.
func (w *Writer) Err() error { return w.err }

// Raw writes a text as it is.
func (w *Writer) Raw(text string) {
	if w.err == nil {
		_, w.err = w.Out.WriteString(text)
	}
}

// List writes a list, calling item for each index from `from` up to but not including `to`.
func (w *Writer) List(from, to int64, item func(i int64)) {
	w.Raw("[")
	for i := from; i < to && w.err == nil; i++ {
		if i > from {
			w.Raw(",")
		}
		item(i)
	}
	w.Raw("]")
}

// Value writes a whole value.
func (w *Writer) Value(v tensor.Value) {
	switch s := v.Sparse; {
	case s != nil:
		rank := int64(len(s.Shape))
		w.Raw(`{"indices":`)
		w.Value(tensor.Value{Elements: tensor.Tensor{Type: tfpb.DataType_DT_INT64, Shape: []int64{v.Elements.Shape[0], rank}, Data: memory.Bytes(s.Indices)}})
		w.Raw(`,"values":`)
		w.Value(tensor.Value{Elements: v.Elements})
		w.Raw(`,"dense_shape":`)
		w.Value(tensor.Value{Elements: tensor.FromInts(tfpb.DataType_DT_INT64, s.Shape, rank)})
		w.Raw("}")
	case len(v.Elements.Shape) == 0:
		w.Element(&v.Elements, 0)
	default:
		w.List(0, v.Shape()[0], func(i int64) { w.Row(&v, i) })
	}
}

// Row writes an item of a dense or ragged value's first dimension.
func (w *Writer) Row(v *tensor.Value, i int64) {
	w.item(&v.Elements, v.RowSplits, v.Elements.Shape[1:], i)
}

// item writes item i of all those at a depth, given the dimensions below it.
func (w *Writer) item(t *tensor.Tensor, splits [][]int64, shape []int64, i int64) {
	switch {
	case len(splits) > 0:
		w.List(splits[0][i], splits[0][i+1], func(j int64) { w.item(t, splits[1:], shape, j) })
	case len(shape) > 0:
		w.List(i*shape[0], (i+1)*shape[0], func(j int64) { w.item(t, nil, shape[1:], j) })
	default:
		w.Element(t, int(i))
	}
}

// Element writes element i of a tensor, in row-major order.
func (w *Writer) Element(t *tensor.Tensor, i int) {
	text := w.scratch[:0]
	switch tensor.KindOf(t.Type) {
	case tensor.Bool:
		text = strconv.AppendBool(text, t.Bits(i) != 0)
	case tensor.Int:
		text = strconv.AppendInt(text, t.Int(i), 10)
	case tensor.Uint:
		text = strconv.AppendUint(text, t.Bits(i), 10)
	case tensor.Float:
		text = w.appendFloat(text, t.Float(i), t.Type == tfpb.DataType_DT_DOUBLE)
	case tensor.Complex:
		parts := tensor.Tensor{Type: complexParts[t.Type], Data: t.Data}
		w.List(0, 2, func(part int64) { w.Element(&parts, 2*i+int(part)) })
	default:
		w.String(t.Strings[i])
	}
	w.Raw(memory.String(text))
}

func (w *Writer) appendFloat(text []byte, x float64, double bool) []byte {
	var word string
	switch {
	case math.IsNaN(x):
		word = "NaN"
	case math.IsInf(x, 1):
		word = "Infinity"
	case math.IsInf(x, -1):
		word = "-Infinity"
	case w.AsServing:
		return appendServingFloat(text, x, double)
	case double:
		text, _ = json.Marshal(x) // it is finite
		return text
	default:
		text, _ = json.Marshal(float32(x))
		return text
	}
	if w.AsServing {
		return append(text, word...)
	}
	return strconv.AppendQuote(text, word)
}

// appendServingFloat writes six digits if those parse back to the same number, and otherwise as many as its type can need.
// A whole number gets ".0", so that no client takes it for an integer.
func appendServingFloat(text []byte, x float64, double bool) []byte {
	bits, digits := 32, 9
	if double {
		bits, digits = 64, 17
	}
	text = strconv.AppendFloat(text, x, 'g', 6, 64)
	if again, _ := strconv.ParseFloat(memory.String(text), bits); again != x {
		text = strconv.AppendFloat(text[:0], x, 'g', digits, 64)
	}
	if !slices.Contains(text, '.') && !slices.Contains(text, 'e') {
		text = append(text, ".0"...)
	}
	return text
}

// String writes a string, in base64 if it is not UTF-8.
func (w *Writer) String(text string) {
	if w.Base64 || !utf8.ValidString(text) {
		w.base64(text)
		return
	}
	w.Raw(`"`)
	start := 0
	for i := range len(text) {
		if b := text[i]; int(b) < len(escapes) && escapes[b] != "" {
			w.Raw(text[start:i])
			w.Raw(escapes[b])
			start = i + 1
		}
	}
	w.Raw(text[start:])
	w.Raw(`"`)
}

// escapes holds the spelling of each byte that a string cannot have as it is.
var escapes = func() (all ['\\' + 1]string) {
	for b := range all {
		if b < ' ' || b == '"' || b == '\\' {
			quoted, _ := json.Marshal(string(rune(b)))
			all[b] = string(quoted[1 : len(quoted)-1])
		}
	}
	return all
}()

func (w *Writer) base64(text string) {
	w.Raw(`{"b64":"`)
	var piece [len(w.scratch) / 4 * 3]byte
	for text != "" && w.err == nil {
		size := copy(piece[:], text)
		w.Raw(memory.String(base64.StdEncoding.AppendEncode(w.scratch[:0], piece[:size])))
		text = text[size:]
	}
	w.Raw(`"}`)
}
