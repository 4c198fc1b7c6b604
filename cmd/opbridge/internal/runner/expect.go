package runner

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
)

// Tolerance lets a float differ from the expected one by Absolute + Relative·|expected|.
type Tolerance struct{ Absolute, Relative float64 }

// Expect compares outputs with those that Save wrote to a folder. It returns the
// largest difference in each, or an error that names every output which does not agree.
func Expect(dir string, outputs map[string]inference.Tensor, within Tolerance) (map[string]float64, error) {
	largest := map[string]float64{}
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(outputs)) {
		file, marshal := fileFor(dir, key, outputs[key])
		data, err := os.ReadFile(file)
		if err != nil {
			problems = append(problems, escape.Errorf("output %q: %w; write the expected outputs with --out", key, err))
			continue
		}
		own, err := marshal()
		if err == nil {
			largest[key], err = compareFiles(own, data, outputs[key], within)
		}
		if err != nil {
			problems = append(problems, escape.Errorf("output %q does not agree with %s: %w", key, file, err))
		}
	}
	return largest, errors.Join(problems...)
}

// compareFiles compares an output, encoded as Save would write it, with the expected file.
func compareFiles(own, expected []byte, output inference.Tensor, within Tolerance) (float64, error) {
	dtype, _ := tensor.TypeNamed(output.Type())
	raggedRank, sparse := len(output.RowSplits()), output.Indices() != nil
	form := tensorfile.Form{Type: dtype, RaggedRank: raggedRank, Sparse: sparse}
	got, gotErr := tensorfile.DecodeValue(own, form)
	want, wantErr := tensorfile.DecodeValue(expected, form)
	switch {
	case gotErr != nil || wantErr != nil:
		return 0, errors.Join(gotErr, wantErr)
	case !reflect.DeepEqual(got.RowSplits, want.RowSplits):
		return 0, errors.New("its rows have other lengths")
	case !reflect.DeepEqual(got.Sparse, want.Sparse):
		return 0, errors.New("it has other indices, or another shape")
	}
	return compare(got.Elements, want.Elements, within)
}

// compare checks two tensors of the same type, and returns the largest difference between their floats.
func compare(got, want tensor.Tensor, within Tolerance) (largest float64, err error) {
	if !slices.Equal(got.Shape, want.Shape) {
		return 0, fmt.Errorf("its shape is %v, not %v", got.Shape, want.Shape)
	}
	got, want = asParts(got), asParts(want)
	wrong, first := 0, ""
	for i := range want.Len() {
		a, b := element(got, i), element(want, i)
		agrees := a == b
		if x, isFloat := a.(float64); isFloat && !agrees {
			y := b.(float64)
			difference := math.Abs(x - y)
			agrees = math.IsNaN(x) && math.IsNaN(y) || !math.IsInf(difference, 0) && difference <= within.Absolute+within.Relative*math.Abs(y)
			if difference > largest {
				largest = difference
			}
		}
		if !agrees && wrong == 0 {
			first = fmt.Sprintf("the first, number %d, is %v in place of %v", i, shortest(got, a), shortest(want, b))
		}
		if !agrees {
			wrong++
		}
	}
	if wrong > 0 && largest > 0 {
		first += fmt.Sprintf("; the largest difference is %.3g", largest)
	}
	if wrong > 0 {
		return largest, fmt.Errorf("%d of %d values differ; %s", wrong, want.Len(), first)
	}
	return largest, nil
}

// asParts views a complex tensor as floats: its real and imaginary parts. Other tensors stay as they are.
func asParts(t tensor.Tensor) tensor.Tensor {
	if tensor.KindOf(t.Type) == tensor.Complex {
		t.Type, _ = tensor.TypeNamed(fmt.Sprint("float", 4*tensor.SizeOf(t.Type)))
	}
	return t
}

// shortest narrows an element of a small float type to float32, so that it prints without spurious digits.
func shortest(t tensor.Tensor, element any) any {
	if x, isFloat := element.(float64); isFloat && tensor.SizeOf(t.Type) < 8 {
		return float32(x)
	}
	return element
}

func element(t tensor.Tensor, i int) any {
	switch kind := tensor.KindOf(t.Type); {
	case t.Strings != nil && len(t.Data) == 0:
		return strconv.Quote(t.Strings[i])
	case kind == tensor.Float:
		return t.Float(i)
	case kind == tensor.Int:
		return t.Int(i)
	}
	return t.Bits(i)
}
