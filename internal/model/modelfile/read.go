package modelfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The limits are those of TensorFlow's own parser.
const (
	// MaxBytes is the size limit of a graph file.
	MaxBytes = math.MaxInt32
	// MaxDepth is the limit on messages nested in one another.
	MaxDepth = 100
)

// File is a graph file that has been read.
type File struct {
	Model *tfpb.SavedModel
	// Frozen says that the file held a bare GraphDef, which is now Model's only graph.
	Frozen bool
}

// impostors are the files most often mistaken for a model, with the magic bytes that identify each.
var impostors = []struct {
	offset       int
	magic, cause string
}{
	{0, "\x89HDF", "is a Keras HDF5 file, not a SavedModel: load it and " + exportIt},
	{0, "PK\x03\x04", "is a zip archive or a .keras file, not a SavedModel: unpack it or, for Keras, load it and " + exportIt},
	{0, "\x1f\x8b", "is a gzip archive: unpack it, and give the folder"},
	{0, "version https://git-lfs", "is a Git LFS pointer, not the model itself: run `git lfs pull`"},
	{0, "\x7fELF", "is a program or a library, not a model"},
	{0, "\xef\xbb\xbf", "starts with a byte-order mark, which TensorFlow cannot read: save it as plain UTF-8"},
	{0, "\xff\xfe", "is in UTF-16, which TensorFlow cannot read: save it as plain UTF-8"},
	{4, "TFL3", "is a TFLite model: give the SavedModel that it was converted from"},
}

// Read reads the file that Find returned. A binary file keeps the fields that
// our schema lacks. A text file cannot: with whole set, those are an error.
func Read(path string, whole bool) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot open the model: %w", err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty: copy or export the model again", path)
	}
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the model: %w", err)
	}
	defer source.Close()
	start := make([]byte, 32)
	_, _ = source.ReadAt(start, 0) // a short file is judged by what there is
	for _, impostor := range impostors {
		if bytes.HasPrefix(start[impostor.offset:], []byte(impostor.magic)) {
			return nil, fmt.Errorf("%s %s", path, impostor.cause)
		}
	}
	if info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s is larger than 2 GiB, the limit of the format: keep large weights in variables", path)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(source, data); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	file, err := Parse(data, strings.HasSuffix(strings.ToLower(path), "txt"), whole)
	if err != nil {
		return nil, escape.Errorf("%s %w", path, err)
	}
	if !file.Frozen && !IsGraphName(filepath.Base(path)) {
		return nil, fmt.Errorf("%s is a SavedModel, which TensorFlow loads only under the name %s or %s: rename it",
			path, BinaryName, TextName)
	}
	return file, nil
}

// Encode returns the file's graphs in the binary format, the same bytes each time.
func (f *File) Encode() ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(f.Model)
	if len(data) > MaxBytes {
		return nil, errors.New("its graph would pass 2 GiB, the limit of the format")
	}
	return data, err
}
