package inference

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Parse reads the value for an input of a signature from JSON, as MarshalJSON writes it, or from a .npy
// file. It brings floats and integers to the input's width, and refuses a value that does not fit.
//
// For an input that has Features, a JSON object is a tf.Example, as NewExamples makes it from a map:
// give one, or a list of them. A string, or {"b64": "…"}, is an Example that is serialized already.
func Parse(data []byte, input savedmodel.Tensor) (Tensor, error) {
	dtype, plain := tensor.TypeNamed(input.Type)
	if !plain {
		return Tensor{}, fmt.Errorf("no file holds a value of type %s: export a signature with numbers, bools or strings", input.Type)
	}
	if len(input.Features) > 0 && !tensorfile.IsNPY(data) && bytes.Contains(data, []byte("{")) {
		if t, err := parseExamples(data, input); err != nil || !t.isZero() {
			return t, err
		}
	}
	v, err := tensorfile.DecodeValue(data, tensorfile.Form{Type: dtype, Shape: input.Shape, RaggedRank: input.RaggedRank, Sparse: input.Sparse})
	if err != nil {
		return Tensor{}, err
	}
	if err := fit(v, valueOf(input, dtype)); err != nil {
		return Tensor{}, err
	}
	return checked(v)
}

func valueOf(input savedmodel.Tensor, dtype tfpb.DataType) signature.Value {
	return signature.Value{Type: dtype, Shape: input.Shape, RaggedRank: input.RaggedRank, Sparse: input.Sparse}
}

// MarshalJSON returns a dense or ragged tensor as nested lists, and a sparse one as an object with
// "indices", "values" and "dense_shape". Bytes that are not UTF-8 become {"b64": "…"}, a complex number
// a pair, and the floats that JSON lacks "NaN", "Infinity" and "-Infinity".
//
// It refuses to write over 1 GiB, more than there is memory for, or over a million lists with nothing in them.
func (t Tensor) MarshalJSON() ([]byte, error) {
	if t.isZero() {
		return []byte("null"), nil
	}
	return tensorfile.EncodeJSON(t.value)
}

// MarshalNPY returns a dense tensor as a .npy file. Strings get dtype S, and bfloat16, which NumPy lacks, becomes float32.
// It refuses to write more than there is memory for: each string is padded to the longest.
//
// The padding is NUL bytes. So if a string ends in one, as a serialized proto may, a second array follows in the file, with
// each string's length. Parse reads both. In Python, a second numpy.load on the open file returns the lengths.
func (t Tensor) MarshalNPY() ([]byte, error) {
	if t.checkDense() != nil {
		return nil, errors.New("a .npy file holds only a dense tensor: use JSON")
	}
	return tensorfile.EncodeNPY(t.value.Elements)
}
