// Package tensorfile reads and writes tensors as users keep them: in .npy and JSON files.
package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

const npyMagic = "\x93NUMPY"

var npyType = regexp.MustCompile(`^([<>|=]?)([biufcSU])(\d{1,9})$`)

var npyKinds = map[string]string{"i": "int", "u": "uint", "f": "float", "c": "complex"}

// decodeNPY reads an array of any plain type, byte order and layout.
func decodeNPY(data []byte) (t tensor.Tensor, err error) {
	header, data, err := splitNPY(data)
	if err != nil {
		return t, err
	}
	match := npyType.FindStringSubmatch(strings.Trim(header.Descr.Type, `'"`))
	if match == nil {
		return t, fmt.Errorf("its dtype %s is not supported: save numbers, or strings with array.astype(str), not objects", header.Descr.Type)
	}
	kind := match[2]
	size, _ := strconv.Atoi(match[3])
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
	if t.Type, known = tensor.TypeNamed(name); !known || size == 0 || name == "bool" && size != 1 {
		return t, fmt.Errorf("its dtype %s is not supported", header.Descr.Type)
	}
	for _, dim := range header.Descr.Shape {
		t.Shape = append(t.Shape, int64(dim))
	}
	count, err := tensor.Count(t.Shape)
	if err != nil {
		return t, err
	}
	if len(data)/size != count || len(data)%size != 0 {
		return t, fmt.Errorf("its shape %v needs %d elements of %d bytes, but it has %d bytes: it is cut short, "+
			"or holds several arrays", t.Shape, count, size, len(data))
	}
	if match[1] == ">" {
		for word := range slices.Chunk(data, unit) {
			slices.Reverse(word)
		}
	}
	if header.Descr.Fortran {
		data = transpose(data, t.Shape, size)
	}
	if name != "string" {
		t.Data = data
		return t, nil
	}
	for item := range slices.Chunk(data, size) {
		if kind == "U" {
			if item, err = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM).NewDecoder().Bytes(item); err != nil {
				return t, err
			}
		}
		t.Strings = append(t.Strings, string(bytes.TrimRight(item, "\x00")))
	}
	return t, nil
}

func splitNPY(file []byte) (header npy.Header, data []byte, err error) {
	damaged := errors.New("its .npy header is damaged, or describes records: save one plain array with numpy.save")
	defer func() {
		// The header parser is not hardened.
		if recover() != nil {
			err = damaged
		}
	}()
	// Version 3 only allows UTF-8 in the header.
	if file[len(npyMagic)] == 3 {
		file[len(npyMagic)] = 2
	}
	if file[len(npyMagic)] == 2 && int(binary.LittleEndian.Uint32(file[8:])) > len(file) {
		return header, nil, damaged
	}
	source := bytes.NewReader(file)
	reader, err := npy.NewReader(source)
	if err != nil {
		return header, nil, damaged
	}
	return reader.Header, file[len(file)-source.Len():], nil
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

// EncodeNPY returns a tensor as a .npy file. Strings get dtype S, and
// bfloat16, which NumPy lacks, is widened to float32.
func EncodeNPY(t tensor.Tensor) []byte {
	if t.Type == tfpb.DataType_DT_BFLOAT16 {
		t, _ = Convert(t, tfpb.DataType_DT_FLOAT) // widening cannot fail
	}
	kinds := map[tensor.Kind]string{tensor.Bool: "|b", tensor.Int: "<i", tensor.Uint: "<u", tensor.Float: "<f", tensor.Complex: "<c"}
	descr, data := fmt.Sprint(kinds[tensor.KindOf(t.Type)], tensor.SizeOf(t.Type)), t.Data
	if t.Type == tfpb.DataType_DT_STRING {
		width := 1
		for _, s := range t.Strings {
			width = max(width, len(s))
		}
		descr, data = fmt.Sprint("|S", width), make([]byte, width*len(t.Strings))
		for i, s := range t.Strings {
			copy(data[i*width:], s)
		}
	}
	var shape string
	for _, dim := range t.Shape {
		shape += fmt.Sprint(dim, ", ")
	}
	// npyio writes neither float16 nor an arbitrary shape.
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.TrimSuffix(shape, " "))
	const prefixBytes, alignment = len(npyMagic) + 4, 64
	header += strings.Repeat(" ", alignment-1-(prefixBytes+len(header))%alignment) + "\n"
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header))), []byte(header), data)
}
