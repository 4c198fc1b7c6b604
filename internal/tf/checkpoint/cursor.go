package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
)

const (
	// bufferSize is small enough that bytes are still in the processor's cache when they are checksummed.
	bufferSize = 256 << 10
	// minBufferSize is the least that each slice gets, when many slices that are read in turn share bufferSize.
	minBufferSize = 4 << 10
)

// shardFiles reads from a checkpoint's shards for one goroutine, and keeps only the last one open.
type shardFiles struct {
	ctx    context.Context
	reader *Reader
	shard  int32
	file   *os.File
}

// readAt fills a buffer from an offset in a piece's shard.
func (s *shardFiles) readAt(p *piece, buffer []byte, offset int64) (err error) {
	if s.reader.closed.Load() {
		return fs.ErrClosed
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if s.file == nil || s.shard != p.shard {
		s.close()
		if s.file, _, err = openFile(s.reader.pathOf(p)); err != nil {
			return blame(s.reader.pathOf(p), err)
		}
		s.shard = p.shard
	}
	if _, err = s.file.ReadAt(buffer, offset); errors.Is(err, io.EOF) {
		has, _ := s.file.Seek(0, io.SeekEnd)
		return blame(s.reader.pathOf(p), cutShort(p.of.Name, has, p.offset+p.size))
	} else if err != nil {
		return blame(s.reader.pathOf(p), unreadable(err))
	}
	return nil
}

func (s *shardFiles) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
		s.file = nil
	}
}

// cursor reads a piece from start to end, through a buffer.
type cursor struct {
	files  *shardFiles
	piece  *piece
	buffer []byte
	// fetched counts the bytes that have been through the buffer, of which unread is the last part.
	fetched int64
	unread  []byte
	// crc is the checksum so far. What goes into it depends on the type.
	crc uint32
}

// changed returns the error for bytes that are not the ones saved.
func (c *cursor) changed() error {
	return blame(c.files.reader.pathOf(c.piece), changed(c.piece.of.Name))
}

// left returns the number of bytes that have not been taken.
func (c *cursor) left() uint64 { return uint64(c.piece.size-c.fetched) + uint64(len(c.unread)) }

// take returns the next bytes, at least one and at most limit. They are valid until the next call.
func (c *cursor) take(limit uint64) ([]byte, error) {
	if len(c.unread) == 0 {
		if c.left() == 0 {
			return nil, c.changed() // the piece's size is checked, so only a corrupt length can lead past its end
		}
		next := c.buffer[:min(uint64(len(c.buffer)), c.left())]
		if err := c.files.readAt(c.piece, next, c.piece.offset+c.fetched); err != nil {
			return nil, err
		}
		c.unread, c.fetched = next, c.fetched+int64(len(next))
	}
	taken := c.unread[:min(limit, uint64(len(c.unread)))]
	c.unread = c.unread[len(taken):]
	return taken, nil
}

// copyTo adds the next n bytes to the checksum, and writes them.
func (c *cursor) copyTo(w io.Writer, n uint64) error {
	for n > 0 {
		taken, err := c.take(n)
		if err != nil {
			return err
		}
		c.crc = extend(c.crc, taken)
		if _, err := w.Write(taken); err != nil {
			return err
		}
		n -= uint64(len(taken))
	}
	return nil
}

func (c *cursor) varint() (number uint64, err error) {
	if number, n := binary.Uvarint(c.unread); n > 0 {
		c.unread = c.unread[n:]
		return number, nil
	}
	// The varint crosses the end of the buffer, so read it a byte at a time.
	for shift := 0; shift < 64; shift += 7 {
		taken, err := c.take(1)
		if err != nil {
			return 0, err
		}
		if number |= uint64(taken[0]&0x7f) << shift; taken[0] < 0x80 {
			return number, nil
		}
	}
	return 0, c.changed()
}

// finish compares the checksum with the index's.
func (c *cursor) finish() error {
	if mask(c.crc) != c.piece.checksum {
		return c.changed()
	}
	return nil
}
