package tensorfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// NumPy's dtype S pads strings with NUL bytes, so it cannot tell the padding from a string's own. If a string
// ends in one, the file therefore has a second array: the length of each string. numpy.load reads only the
// first array of a file, and the next one when it is called again on the same open file.

// NeedsLengths reports whether a .npy file of these strings has that second array.
func NeedsLengths(texts []string) bool {
	return slices.ContainsFunc(texts, func(s string) bool { return strings.HasSuffix(s, "\x00") })
}

// encodeLengths returns the second array, or nil if a tensor needs none.
func encodeLengths(t tensor.Tensor) ([]byte, error) {
	if !NeedsLengths(t.Strings) {
		return nil, nil
	}
	lengths := tensor.Tensor{Type: tfpb.DataType_DT_INT64, Shape: t.Shape}
	for _, s := range t.Strings {
		lengths.AppendBits(uint64(len(s)))
	}
	return EncodeNPY(lengths)
}

// restoreLengths gives strings of dtype S, with a width, their trailing NUL bytes back from the second array.
func restoreLengths(t tensor.Tensor, width int, array []byte) error {
	header, data, err := splitNPY(array)
	if err != nil {
		return err
	}
	if kind, _, _ := header.dtype(); kind != "i" || !slices.Equal(header.shape, t.Shape) {
		return errors.New("it holds several arrays: only the strings' lengths may follow them, as signed integers of the same shape")
	}
	lengths, err := decodeArray(header, data)
	if err != nil {
		return err
	}
	for i, s := range t.Strings {
		length := lengths.Int(i)
		if length < int64(len(s)) || length > int64(width) {
			return fmt.Errorf("its second array gives string %d the length %d, which must be from %d to %d", i, length, len(s), width)
		}
		t.Strings[i] += strings.Repeat("\x00", int(length)-len(s))
	}
	return nil
}
