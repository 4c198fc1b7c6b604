package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Writer writes a checkpoint, one shard after another, and holds only the index in memory.
// After an error, every later call fails. It is not safe for concurrent use.
type Writer struct {
	prefix  string
	records records
	// files holds the paths of what has been written, for Close to remove.
	files []string
	// file is the shard that is being written, through out, and size is its size so far.
	file *os.File
	out  *bufio.Writer
	size int64
	err  error
}

// Create starts a checkpoint in a folder that exists. Call [Writer.Finish] to complete it, and [Writer.Close] in any case.
func Create(prefix string) (*Writer, error) {
	w := &Writer{prefix: prefix, records: records{}, out: bufio.NewWriterSize(nil, bufferSize)}
	if err := w.NextShard(); err != nil {
		return nil, err
	}
	return w, nil
}

// step runs a part of the work, unless an earlier one failed.
func (w *Writer) step(do func() error) error {
	if w.err == nil {
		w.err = do()
	}
	return w.err
}

// NextShard ends the current shard. What is added next goes to a new one.
func (w *Writer) NextShard() error {
	return w.step(func() (err error) {
		if err := w.endShard(); err != nil {
			return err
		}
		// A shard's real name holds the number of shards, which is not known yet.
		path := fmt.Sprintf("%s.data-%05d-unfinished", w.prefix, len(w.files))
		if w.file, err = os.Create(path); err != nil {
			return err
		}
		w.files, w.size = append(w.files, path), 0
		w.out.Reset(w.file)
		return nil
	})
}

func (w *Writer) endShard() error {
	if w.file == nil {
		return nil
	}
	err := errors.Join(w.out.Flush(), w.file.Close())
	w.file = nil
	return err
}

// Add writes a slice of a tensor, or all of it if the slice is nil. The type must have a fixed size.
// It reads the elements from data, little-endian and in row-major order, and nothing after them.
func (w *Writer) Add(e Entry, slice Slice, data io.Reader) error {
	return w.add(e, slice, func(count int64) (size int64, checksum uint32, err error) {
		if elementSize(e.Type) == 0 {
			return 0, 0, fmt.Errorf("elements of type %s have no fixed size", tensor.TypeName(e.Type))
		}
		size = count * elementSize(e.Type)
		out := &summer{to: w.out}
		if n, err := io.CopyN(out, data, size); errors.Is(err, io.EOF) {
			return 0, 0, fmt.Errorf("its data ends after %d of %d bytes", n, size)
		} else if err != nil {
			return 0, 0, err
		}
		return size, mask(out.crc), nil
	})
}

// AddStrings is [Writer.Add] for a tensor of strings.
func (w *Writer) AddStrings(e Entry, slice Slice, elements []string) error {
	return w.add(e, slice, func(count int64) (size int64, checksum uint32, err error) {
		if e.Type != tfpb.DataType_DT_STRING || count != int64(len(elements)) {
			return 0, 0, fmt.Errorf("it needs %d elements of type %s, not %d strings", count, tensor.TypeName(e.Type), len(elements))
		}
		out := &summer{to: w.out}
		var scratch []byte
		// Errors stay in w.out, and come back from the last write.
		for _, s := range elements {
			scratch = appendStringLength(binary.LittleEndian, scratch[:0], uint64(len(s)))
			out.crc = extend(out.crc, scratch)
			scratch = binary.AppendUvarint(scratch[:0], uint64(len(s)))
			_, _ = w.out.Write(scratch)
			size += int64(len(scratch) + len(s))
		}
		_, err = out.Write(binary.LittleEndian.AppendUint32(scratch[:0], mask(out.crc)))
		for _, s := range elements {
			scratch = append(scratch[:0], s...)
			_, err = out.Write(scratch)
		}
		return size + 4, mask(out.crc), err
	})
}

// AddTensor writes a whole tensor from memory.
func (w *Writer) AddTensor(name string, value tensor.Tensor) error {
	e := Entry{Name: name, Type: value.Type, Shape: value.Shape}
	if value.Type == tfpb.DataType_DT_STRING {
		return w.AddStrings(e, nil, value.Strings)
	}
	data := bytes.NewReader(value.Data)
	if err := w.Add(e, nil, data); err != nil || data.Len() == 0 {
		return err
	}
	return w.step(func() error { return escape.Errorf("cannot write tensor %q: its data is longer than its shape", name) })
}

// add records a piece, which write puts in the shard given its number of elements.
func (w *Writer) add(e Entry, slice Slice, write func(count int64) (size int64, checksum uint32, err error)) error {
	return w.step(func() error {
		if slice == nil {
			slice = whole(e.Shape)
		}
		key, err := w.claim(e, slice)
		record := &tfpb.BundleEntryProto{Dtype: e.Type, ShardId: int32(len(w.files) - 1), Offset: w.size, Shape: tfpb.Shape(slice.shape())}
		if err == nil {
			record.Size, record.Crc32C, err = write(slice.count())
		}
		if err != nil {
			return escape.Errorf("cannot write tensor %q: %w", e.Name, err)
		}
		w.records[key] = record
		w.size += record.GetSize()
		return nil
	})
}

// claim checks a new piece, and returns its key in the index. If it is a slice, claim also lists it in its tensor's
// record.
func (w *Writer) claim(e Entry, slice Slice) (key string, err error) {
	if _, err := tensor.Count(e.Shape); err != nil {
		return "", err
	}
	record, isWhole := w.records[e.Name], slices.Equal(slice, whole(e.Shape))
	switch {
	case e.Name == "" || e.Name[0] == 0:
		return "", errors.New("that name is kept for the index's own use")
	case !slice.fits(e.Shape):
		return "", fmt.Errorf("slice %v lies outside shape %v", slice, e.Shape)
	case record != nil && (isWhole || len(record.GetSlices()) == 0):
		return "", errors.New("it is written already")
	case isWhole:
		return e.Name, nil
	case record == nil:
		record = &tfpb.BundleEntryProto{Dtype: e.Type, Shape: tfpb.Shape(e.Shape)}
		w.records[e.Name] = record
	case record.GetDtype() != e.Type || !proto.Equal(record.GetShape(), tfpb.Shape(e.Shape)):
		return "", errors.New("its earlier slices have another type or shape")
	}
	for _, listed := range record.GetSlices() {
		if earlier, _ := sliceOf(listed, e.Shape); slice.overlaps(earlier) || slices.Equal(slice, earlier) {
			return "", fmt.Errorf("slices %v and %v overlap", earlier, slice)
		}
	}
	record.Slices = append(record.Slices, slice.proto())
	return sliceKey(e.Name, slice.proto()), nil
}

// Finish names the shards, and writes the index last. It does not wait for the disk.
func (w *Writer) Finish() error {
	err := w.step(func() error {
		if err := w.endShard(); err != nil {
			return err
		}
		shards := int32(len(w.files))
		index, err := encodeIndex(&tfpb.BundleHeaderProto{NumShards: shards, Version: &tfpb.VersionDef{Producer: formatVersion}}, w.records)
		if err != nil {
			return err
		}
		for i, path := range w.files {
			named := shardPath(w.prefix, int32(i), shards)
			if err := os.Rename(path, named); err != nil {
				return err
			}
			w.files[i] = named
		}
		w.files = append(w.files, indexPath(w.prefix))
		return os.WriteFile(indexPath(w.prefix), index, 0o666)
	})
	if err == nil {
		w.files, w.err = nil, fs.ErrClosed
	}
	return err
}

func encodeIndex(header *tfpb.BundleHeaderProto, all records) ([]byte, error) {
	value, err := proto.Marshal(header)
	if err != nil {
		return nil, err
	}
	rows := []row{{"", value}}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if value, err = proto.Marshal(all[key]); err != nil {
			return nil, err
		}
		rows = append(rows, row{key, value})
	}
	return encodeTable(rows), nil
}

// Close removes the files of a checkpoint that was not finished. It can be repeated.
func (w *Writer) Close() (err error) {
	_ = w.endShard() // it is about to be removed
	for _, path := range w.files {
		err = errors.Join(err, os.Remove(path))
	}
	w.files, w.err = nil, fs.ErrClosed
	return err
}

// summer keeps the checksum of what passes to a writer.
type summer struct {
	to  io.Writer
	crc uint32
}

func (s *summer) Write(data []byte) (int, error) {
	s.crc = extend(s.crc, data)
	return s.to.Write(data)
}
