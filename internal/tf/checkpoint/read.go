package checkpoint

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Stream writes the elements of a tensor whose type has a fixed size: little-endian, in row-major order,
// with its slices put together. A checksum is known only at the end, so discard the output after an error.
func (r *Reader) Stream(ctx context.Context, w io.Writer, name string) error {
	t, err := r.complete(ctx, name)
	if err != nil {
		return err
	}
	return r.stream(ctx, w, t)
}

// Tensor reads a tensor of strings, or of a type with a fixed size, into memory.
// [Reader.Lookup] tells its shape beforehand.
func (r *Reader) Tensor(ctx context.Context, name string) (tensor.Tensor, error) {
	t, err := r.complete(ctx, name)
	if err != nil {
		return tensor.Tensor{}, err
	}
	value := tensor.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape)}
	if t.Type == tfpb.DataType_DT_STRING {
		value.Strings, err = r.readStrings(ctx, t)
	} else {
		data := bytes.NewBuffer(make([]byte, 0, whole(t.Shape).count()*elementSize(t.Type)))
		err = r.stream(ctx, data, t)
		value.Data = data.Bytes()
	}
	if err != nil {
		return tensor.Tensor{}, err
	}
	return value, nil
}

func (r *Reader) errorf(format string, args ...any) error {
	return escape.Errorf("%s "+format, append([]any{filepath.Base(indexPath(r.prefix))}, args...)...)
}

// complete returns a tensor whose pieces hold each of its elements once.
func (r *Reader) complete(ctx context.Context, name string) (*saved, error) {
	t := r.find(name)
	if t == nil {
		return nil, r.errorf("has no tensor %q", name)
	}
	if err := r.checkOverlap(ctx, t); err != nil {
		return nil, err
	}
	var held int64
	for _, p := range t.pieces {
		held += p.count
	}
	if count := whole(t.Shape).count(); held != count {
		return nil, r.errorf("has only %d of the %d elements of tensor %q", held, count, name)
	}
	return t, nil
}

func (r *Reader) stream(ctx context.Context, w io.Writer, t *saved) error {
	size := elementSize(t.Type)
	if size == 0 {
		return r.errorf("holds %q as type %s, whose elements have no fixed size", t.Name, tensor.TypeName(t.Type))
	}
	if r.bigEndian {
		w = newSwapper(w, t.Type)
	}
	files := &shardFiles{ctx: ctx, reader: r}
	defer files.close()
	// Slices along an inner dimension are read alternately, so each has its own buffer: an equal share of bufferSize.
	share := max(minBufferSize, bufferSize/int64(len(t.pieces)))
	cursors := make([]cursor, len(t.pieces))
	for i, p := range t.pieces {
		cursors[i] = cursor{files: files, piece: p, buffer: make([]byte, min(share, p.size))}
	}
	for i, count := range t.runs() {
		if err := cursors[i].copyTo(w, uint64(count*size)); err != nil {
			return err
		}
	}
	for i := range cursors {
		if err := cursors[i].finish(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readStrings(ctx context.Context, t *saved) ([]string, error) {
	files := &shardFiles{ctx: ctx, reader: r}
	defer files.close()
	buffer, scratch := make([]byte, bufferSize), make([]byte, scratchSize)
	parts := make([][]string, len(t.pieces))
	for i, p := range t.pieces {
		c := cursor{files: files, piece: p, buffer: buffer}
		var err error
		if parts[i], err = c.strings(scratch); err != nil {
			return nil, err
		}
	}
	all := make([]string, 0, whole(t.Shape).count())
	for i, count := range t.runs() {
		all, parts[i] = append(all, parts[i][:count]...), parts[i][count:]
	}
	return all, nil
}

// strings reads and checks a piece of strings.
func (c *cursor) strings(scratch []byte) ([]string, error) {
	if c.piece.size == 0 {
		return nil, c.finish()
	}
	var lengths []uint64
	total, err := c.stringLengths(scratch, func(length uint64) { lengths = append(lengths, length) })
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	text.Grow(int(total))
	if err := c.copyTo(&text, total); err != nil {
		return nil, err
	}
	elements, rest := make([]string, len(lengths)), text.String()
	for i, length := range lengths {
		elements[i], rest = rest[:length], rest[length:]
	}
	return elements, c.finish()
}

// swapper converts big-endian numbers to little-endian on their way to a writer.
type swapper struct {
	to      io.Writer
	size    int
	pending []byte
}

func newSwapper(to io.Writer, t tfpb.DataType) *swapper {
	size := int(elementSize(t))
	if tensor.KindOf(t) == tensor.Complex {
		size /= 2
	}
	return &swapper{to: to, size: size}
}

func (s *swapper) Write(data []byte) (int, error) {
	s.pending = append(s.pending, data...)
	ready := s.pending[:len(s.pending)-len(s.pending)%s.size]
	for number := range slices.Chunk(ready, s.size) {
		slices.Reverse(number)
	}
	if _, err := s.to.Write(ready); err != nil {
		return 0, err
	}
	s.pending = slices.Delete(s.pending, 0, len(ready))
	return len(data), nil
}
