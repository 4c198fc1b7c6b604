package tfserving

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// unknownSize is the size of a body that is compressed, or comes in chunks.
const unknownSize = -1

// unpack returns what a body holds, and its size, given the name of its compression.
func (s *Server) unpack(body io.Reader, size int64, encoding string) (_ io.Reader, _ int64, err error) {
	if size > s.opts.MaxRequestBytes {
		return nil, 0, s.bodyTooLarge()
	}
	body = http.MaxBytesReader(nil, io.NopCloser(body), s.opts.MaxRequestBytes)
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, size, nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(body)
	case "deflate":
		body, err = zlib.NewReader(body)
	default:
		message := fmt.Sprintf("the request is compressed with %.40q: use gzip, deflate or nothing", encoding)
		return nil, 0, &refusal{codes.Unimplemented, http.StatusUnsupportedMediaType, message}
	}
	if err != nil {
		return nil, 0, s.readFailure(err)
	}
	return body, unknownSize, nil
}

func (s *Server) bodyTooLarge() error {
	return tooLarge("the request has over %s", s.opts.MaxRequestBytes)
}

func (s *Server) readFailure(err error) error {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return s.bodyTooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &refusal{codes.DeadlineExceeded, http.StatusRequestTimeout, fmt.Sprintf("the request did not arrive within %v", s.opts.ClientTimeout)}
	}
	return fmt.Errorf("the request is cut short, or not compressed as it says: %w", err)
}

// readAll returns a body in one slice. It reads small pieces at first, and allocates the declared size only once a quarter
// has arrived. Otherwise a client could use up the budget by declaring large bodies and sending nothing.
func (s *Server) readAll(body io.Reader, size int64, share *share) ([]byte, error) {
	const leastPiece, mostPiece = 16 << 10, 256 << 10
	var pieces [][]byte
	for total := int64(0); ; {
		var err error
		// The extra byte lets the read find the end.
		if whole := size + 1; total < whole && (whole <= leastPiece || total >= whole/4) {
			pieces, err = join(pieces, whole, share)
		} else {
			capacity := min(max(total/4, leastPiece), mostPiece)
			pieces, err = append(pieces, make([]byte, 0, capacity)), share.take(capacity)
		}
		if err != nil {
			return nil, err
		}
		last := &pieces[len(pieces)-1]
		for len(*last) < cap(*last) && err == nil {
			var read int
			read, err = body.Read((*last)[len(*last):cap(*last)])
			*last, total = (*last)[:len(*last)+read], total+int64(read)
		}
		switch {
		case total > s.opts.MaxRequestBytes:
			return nil, s.bodyTooLarge()
		case err == nil:
			continue
		case !errors.Is(err, io.EOF):
			return nil, s.readFailure(err)
		case len(pieces) > 1:
			if pieces, err = join(pieces, total, share); err != nil {
				return nil, err
			}
		}
		return pieces[0], nil
	}
}

// join copies pieces into a single one of the given capacity, and updates the share.
func join(pieces [][]byte, capacity int64, share *share) ([][]byte, error) {
	var whole []byte
	if err := share.take(capacity); err != nil {
		return nil, err
	} else if err := memory.Admit(int(capacity), func() { whole = make([]byte, 0, capacity) }); err != nil {
		return nil, err
	}
	var freed int64
	for _, piece := range pieces {
		whole, freed = append(whole, piece...), freed+int64(cap(piece))
	}
	return [][]byte{whole}, share.take(-freed)
}
