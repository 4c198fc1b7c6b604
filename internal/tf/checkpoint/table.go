package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/golang/snappy"
)

// The index is a table in LevelDB's format: blocks of rows, sorted by key; a block that lists those
// blocks; and a footer that says where the list is. A trailer after each block holds its
// compression and its checksum.
const (
	tableMagic  = 0xdb4775248b80fb57
	footerSize  = 48
	trailerSize = 5

	uncompressed = 0
	// TensorFlow reads Snappy blocks, though only its first checkpoints had any.
	snappyCompressed = 1

	// A key leaves out the prefix that it shares with the one before, except at a restart: one row in restartInterval.
	restartInterval = 16
	// blockSize is where a writer ends a block.
	blockSize = 256 << 10

	// These limits are far past what TensorFlow writes. They keep a small file from taking much memory.
	maxBlockSize = 256 << 20
	maxExpansion = 32
)

var errMalformed = invalid("its table is malformed")

// handle is the place of a block, without its trailer.
type handle struct{ offset, size uint64 }

// row is a key and its value.
type row struct {
	key   string
	value []byte
}

// takeVarints fills numbers from the start of data, and returns the rest.
func takeVarints(data []byte, numbers ...*uint64) (rest []byte, ok bool) {
	for _, number := range numbers {
		var n int
		if *number, n = binary.Uvarint(data); n <= 0 {
			return nil, false
		}
		data = data[n:]
	}
	return data, true
}

// readTable visits a table's rows in order.
func readTable(file io.ReaderAt, size int64, visit func(row) error) error {
	list, err := readFooter(file, size)
	if err != nil {
		return err
	}
	var end uint64
	var previous *row
	return readBlock(file, size, list, func(listed row) error {
		var block handle
		if _, ok := takeVarints(listed.value, &block.offset, &block.size); !ok || block.offset < end {
			return errMalformed
		}
		end = block.offset + block.size
		return readBlock(file, size, block, func(next row) error {
			// TensorFlow searches by bisection, and would miss a key that is out of place.
			if previous != nil && next.key <= previous.key || next.key > listed.key {
				return invalid("its keys are out of order")
			}
			previous = &next
			return visit(next)
		})
	})
}

// readFooter returns the place of the list of blocks.
func readFooter(file io.ReaderAt, size int64) (list handle, err error) {
	if size == 0 {
		return list, errEmpty
	}
	footer := make([]byte, footerSize)
	if size >= footerSize {
		if _, err := file.ReadAt(footer, size-footerSize); err != nil {
			return list, unreadable(err)
		}
	}
	if binary.LittleEndian.Uint64(footer[footerSize-8:]) != tableMagic {
		return list, fmt.Errorf("is cut short or changed: its %d bytes do not end as a checkpoint's index does", size)
	}
	var unused handle // of LevelDB's filters
	if _, ok := takeVarints(footer, &unused.offset, &unused.size, &list.offset, &list.size); !ok {
		return list, errMalformed
	}
	return list, nil
}

// readBlock checks a block, and visits its rows.
func readBlock(file io.ReaderAt, size int64, at handle, visit func(row) error) error {
	if at.size > maxBlockSize || at.offset > uint64(size) || at.size+trailerSize > uint64(size)-at.offset {
		return errors.New("has changed: a part of it is not where it says")
	}
	stored := make([]byte, at.size+trailerSize)
	if _, err := file.ReadAt(stored, int64(at.offset)); err != nil {
		return unreadable(err)
	}
	if mask(extend(0, stored[:at.size+1])) != binary.LittleEndian.Uint32(stored[at.size+1:]) {
		return errors.New("has changed: it does not match its checksum")
	}
	block, ok := decompress(stored[:at.size], stored[at.size])
	if !ok {
		return errMalformed
	}
	return visitRows(block, visit)
}

func decompress(stored []byte, compression byte) (block []byte, ok bool) {
	if compression != snappyCompressed {
		return stored, compression == uncompressed
	}
	if size, err := snappy.DecodedLen(stored); err != nil || size > min(maxBlockSize, maxExpansion*len(stored)) {
		return nil, false
	}
	block, err := snappy.Decode(nil, stored)
	return block, err == nil
}

// visitRows decodes a block: its rows, the offsets of its restarts, and the number of those.
func visitRows(block []byte, visit func(row) error) error {
	if len(block) < 4 {
		return errMalformed
	}
	end := int64(len(block)) - 4 - 4*int64(binary.LittleEndian.Uint32(block[len(block)-4:]))
	if end < 0 {
		return errMalformed
	}
	key, keyBytes := "", 0
	for rows := block[:end]; len(rows) > 0; {
		var shared, own, valueSize uint64
		rest, ok := takeVarints(rows, &shared, &own, &valueSize)
		if !ok || shared > uint64(len(key)) || own > uint64(len(rest)) || valueSize > uint64(len(rest))-own {
			return errMalformed
		}
		key = key[:shared] + string(rest[:own])
		if keyBytes += len(key); keyBytes > maxExpansion*len(block) {
			return errMalformed
		}
		if err := visit(row{key, rest[own : own+valueSize]}); err != nil {
			return err
		}
		rows = rest[own+valueSize:]
	}
	return nil
}
