// Package tensorfile reads and writes tensors as users keep them: in .npy and JSON files.
package tensorfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const npyMagic = "\x93NUMPY"

// IsNPY reports whether data starts as a .npy file does.
func IsNPY(data []byte) bool { return bytes.HasPrefix(data, []byte(npyMagic)) }

var npyKinds = map[string]string{"i": "int", "u": "uint", "f": "float", "c": "complex"}

// decodeNPY reads an array of any plain type, byte order and layout.
func decodeNPY(data []byte) (t tensor.Tensor, err error) {
	header, data, err := splitNPY(data)
	if err != nil {
		return t, err
	}
	kind, width, _ := header.dtype()
	count, err := tensor.Count(header.shape)
	if err != nil || kind != "S" || width == 0 || count > len(data)/width || !IsNPY(data[count*width:]) {
		return decodeArray(header, data)
	}
	if t, err = decodeArray(header, data[:count*width]); err != nil {
		return t, err
	}
	return t, restoreLengths(t, width, data[count*width:])
}

// decodeArray reads the bytes after a header, which must be one whole array.
func decodeArray(header npyHeader, data []byte) (t tensor.Tensor, err error) {
	kind, size, bigEndian := header.dtype()
	if kind == "" {
		return t, fmt.Errorf("its dtype %q is not supported: save numbers, or strings with array.astype(str), not objects", header.descr)
	}
	// unit is the size of what the byte order applies to.
	name, unit := npyKinds[kind]+strconv.Itoa(8*size), size
	switch kind {
	case "b":
		name = "bool"
	case "c":
		unit = size / 2
	case "S":
		name, unit = "string", 1
	case "U":
		name, unit, size = "string", 4, 4*size
	}
	var known bool
	t.Type, known = tensor.TypeNamed(name)
	if !known || size == 0 || name == "bool" && size != 1 {
		return t, fmt.Errorf("its dtype %q is not supported", header.descr)
	}
	t.Shape = header.shape
	count, err := tensor.Count(t.Shape)
	if err != nil {
		return t, err
	}
	if len(data)/size != count || len(data)%size != 0 {
		return t, fmt.Errorf("its shape %v needs %d elements of %d bytes, but it has %d bytes: it is cut short, "+
			"or holds several arrays", t.Shape, count, size, len(data))
	}
	data = slices.Clone(data)
	if bigEndian {
		for word := range slices.Chunk(data, unit) {
			slices.Reverse(word)
		}
	}
	if header.fortran {
		data = transpose(data, t.Shape, size)
	}
	if name == "bool" {
		for i := range data {
			data[i] = min(data[i], 1) // kernels take any other byte for both true and false
		}
	}
	if name != "string" {
		t.Data = data
		return t, nil
	}
	for item := range slices.Chunk(data, size) {
		if kind == "U" {
			item, err = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM).NewDecoder().Bytes(item)
			if err != nil {
				return t, err
			}
		}
		t.Strings = append(t.Strings, string(bytes.TrimRight(item, "\x00")))
	}
	return t, nil
}

// transpose turns column-major elements into row-major ones.
func transpose(data []byte, shape []int64, size int) []byte {
	out := make([]byte, len(data))
	for from := range int64(len(data) / size) {
		to, rest := int64(0), from
		for _, dim := range shape {
			to, rest = to*dim+rest%dim, rest/dim
		}
		copy(out[int(to)*size:], data[int(from)*size:int(from+1)*size])
	}
	return out
}

// EncodeNPY returns a tensor as a .npy file, if there is memory for it. Strings get
// dtype S, with their lengths if they need those. NumPy lacks bfloat16, so that is widened to float32.
func EncodeNPY(t tensor.Tensor) (file []byte, err error) {
	if t.Type == tfpb.DataType_DT_BFLOAT16 {
		t, _ = Convert(t, tfpb.DataType_DT_FLOAT) // widening cannot fail
	}
	kinds := map[tensor.Kind]string{tensor.Bool: "|b", tensor.Int: "<i", tensor.Uint: "<u", tensor.Float: "<f", tensor.Complex: "<c"}
	descr, width := fmt.Sprint(kinds[tensor.KindOf(t.Type)], tensor.SizeOf(t.Type)), 1
	if t.Type == tfpb.DataType_DT_STRING {
		for _, s := range t.Strings {
			width = max(width, len(s))
		}
		descr = fmt.Sprint("|S", width)
	}
	header := encodeHeader(descr, t.Shape)
	lengths, err := encodeLengths(t)
	if err != nil {
		return nil, err
	}
	// Every string is padded to the longest, so the file can be far larger than the tensor.
	size := len(header) + len(t.Data) + width*len(t.Strings) + len(lengths)
	err = memory.Admit(size, func() {
		file = append(append(make([]byte, 0, size), header...), t.Data...)
		for _, s := range t.Strings {
			file = append(append(file, s...), make([]byte, width-len(s))...)
		}
		file = append(file, lengths...)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot write a tensor of shape %v and dtype %s as .npy: %w", t.Shape, descr, err)
	}
	return file, nil
}

func encodeHeader(descr string, shape []int64) []byte {
	var dims string
	for _, dim := range shape {
		dims += fmt.Sprint(dim, ", ")
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.TrimSuffix(dims, " "))
	const prefixBytes, alignment = len(npyMagic) + 4, 64
	header += strings.Repeat(" ", alignment-1-(prefixBytes+len(header))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header))), header...)
}
