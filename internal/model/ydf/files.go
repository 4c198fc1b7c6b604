package ydf

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// The names of a forest's files, after their prefix. A forest also has a header specific to its learner, and shards of nodes.
const (
	headerFile = "header.pb"
	specFile   = "data_spec.pb"
)

func shardName(shard, of int32) string { return fmt.Sprintf("nodes-%05d-of-%05d", shard, of) }

// folder holds one forest's files.
type folder struct {
	assets fs.FS
	prefix string
}

// open opens a regular file. Its errors leave out the path, since callers add the file's name.
func (f folder) open(name string) (file fs.File, size int64, err error) {
	info, err := fs.Stat(f.assets, f.prefix+name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a file")
	}
	if err == nil {
		file, err = f.assets.Open(f.prefix + name)
	}
	if err != nil {
		var withPath *fs.PathError
		if errors.As(err, &withPath) {
			err = withPath.Err
		}
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// parse calls read with the whole content of a file, and adds the file's name to any error.
func (f folder) parse(name string, read func(message []byte) error) error {
	file, size, err := f.open(name)
	if err != nil {
		return inFile(name, err)
	}
	defer file.Close()
	message, err := memory.Grow([]byte(nil), int(size))
	if err == nil {
		_, err = io.ReadFull(file, message[:size])
	}
	if err == nil {
		err = read(message[:size])
	}
	return inFile(name, err)
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

// maxRecord is far above the size of any node.
const maxRecord = 64 << 20

// eachRecord visits the nodes of a shard, which is a "blob sequence": "BS", a version in two bytes, a kind of
// compression, three bytes that are spare, and then records, each with its length in four bytes.
func (f folder) eachRecord(name string, visit func(record []byte) error) error {
	file, _, err := f.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	in, err := openRecords(bufio.NewReaderSize(file, 1<<16))
	var record []byte
	for length := make([]byte, 4); err == nil; {
		if _, err = io.ReadFull(in, length); errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			record, err = readRecord(in, record, binary.LittleEndian.Uint32(length))
		}
		if err == nil {
			err = visit(record)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	return err
}

func openRecords(in *bufio.Reader) (io.Reader, error) {
	var start [8]byte
	if _, err := io.ReadFull(in, start[:]); err != nil {
		return nil, err
	}
	const plain, gzipped = 0, 1
	switch version, compression := binary.LittleEndian.Uint16(start[2:]), start[4]; {
	case string(start[:2]) != "BS":
		return nil, errors.New("it is no file of nodes")
	case version > 1 || compression > gzipped:
		return nil, unknown("it has version %d and compression %d", version, compression)
	case compression == plain:
		return in, nil
	}
	unpacked, err := gzip.NewReader(in)
	return bufio.NewReader(unpacked), err
}

func readRecord(in io.Reader, room []byte, size uint32) ([]byte, error) {
	if size > maxRecord {
		return nil, fmt.Errorf("it has a node of %d bytes", size)
	}
	room, err := memory.Grow(room[:0], int(size))
	if err == nil {
		room = room[:size]
		_, err = io.ReadFull(in, room)
	}
	return room, err
}
