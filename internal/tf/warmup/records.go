package warmup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
)

// maxRecordBytes is enough for a batch of a hundred images.
const maxRecordBytes = 64 << 20

var (
	errCutShort = errors.New("it is cut short")
	errChecksum = errors.New("its checksum is wrong, so the file is damaged, compressed, or no TFRecord file")
)

// readRecord returns the next record of a TFRecord file, or io.EOF after the last.
// A record is a length of 8 bytes and then its content, each followed by a checksum.
func readRecord(file io.Reader) ([]byte, error) {
	length, err := readChecked(file, 8)
	if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint64(length)
	if size > maxRecordBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d MiB", size, maxRecordBytes>>20)
	}
	content, err := readChecked(file, int64(size))
	if errors.Is(err, io.EOF) {
		return nil, errCutShort
	}
	return content, err
}

// readChecked reads size bytes and verifies the checksum after them. Its buffer grows as data arrives, so a false size
// allocates no more than the file holds.
func readChecked(file io.Reader, size int64) ([]byte, error) {
	var buffer bytes.Buffer
	if read, err := io.CopyN(&buffer, file, size+4); read > 0 && errors.Is(err, io.EOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}
	content := buffer.Next(int(size))
	if binary.LittleEndian.Uint32(buffer.Bytes()) != checksum(content) {
		return nil, errChecksum
	}
	return content, nil
}

// checksum is CRC-32C, rotated and offset.
func checksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), -15) + 0xa282ead8
}
