package tfserving

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/types/known/emptypb"
)

// GRPCHandler returns a gRPC server with what RegisterGRPC and RegisterHealth add, for an http.Server that has HTTP/2.
// The options are for such things as interceptors.
//
// gRPC's own transport would buffer every request and reply with no bound on their sum, and for as long as a client
// likes. Here the limits of Options hold from a request's first byte to its reply's last. Set the http.Server's
// HTTP2.WriteByteTimeout too, for a client that stops reading its whole connection.
func (s *Server) GRPCHandler(opts ...grpc.ServerOption) http.Handler {
	server := grpc.NewServer(append(slices.Clip(opts), grpc.ForceServerCodecV2(sharingCodec{encoding.GetCodecV2(proto.Name)}))...)
	s.RegisterGRPC(server)
	s.RegisterHealth(server)
	ours := map[string]bool{}
	for _, m := range methods {
		ours[m.path()] = true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			http.Error(w, "This port is for gRPC. REST has another.", http.StatusUnsupportedMediaType)
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.opts.ClientTimeout))
		if !ours[r.URL.Path] { // a health check, which the budget must not refuse
			r.Body = http.MaxBytesReader(w, r.Body, 4<<10)
			server.ServeHTTP(w, r)
			return
		}
		in := s.newArrival()
		defer in.share.release()
		in.message, in.err = s.readMessage(r, in.share)
		// The message has been read, and travels in the context. gRPC gets an empty one, so it has nothing to copy or to
		// unpack.
		r = r.WithContext(context.WithValue(r.Context(), arrivalKey{}, in))
		r.Body = io.NopCloser(strings.NewReader("\x00\x00\x00\x00\x00"))
		r.Header.Del("Grpc-Encoding")
		w.Header()["Content-Length"] = nil // or a short reply would get one
		server.ServeHTTP(&timedWriter{ResponseWriter: w, limit: s.opts.ClientTimeout}, r)
	})
}

// arrival is a request's message, or why it was refused.
type arrival struct {
	start   time.Time
	share   *share
	message []byte
	err     error
}

// arrivalKey is the context key for an arrival. The context is all that gRPC passes from here to a method.
type arrivalKey struct{}

func (s *Server) newArrival() *arrival {
	return &arrival{start: time.Now(), share: s.budget.newShare()}
}

// readMessage reads a call's one message. Ahead of that are a byte that says if it is compressed, and four for its size.
func (s *Server) readMessage(r *http.Request, share *share) ([]byte, error) {
	var prefix [5]byte
	if err := share.take(overhead); err != nil {
		return nil, err
	} else if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return nil, s.readFailure(err)
	}
	var compression string
	if prefix[0] != 0 {
		compression = r.Header.Get("Grpc-Encoding")
	}
	body, size, err := s.unpack(r.Body, int64(binary.BigEndian.Uint32(prefix[1:])), compression)
	if err != nil {
		return nil, err
	}
	message, err := s.readAll(body, size, share)
	if err == nil && size != unknownSize && int64(len(message)) != size {
		err = errors.New("the request is not one whole message")
	}
	return message, err
}

// timedWriter gives a client only so long to read a reply, from its first byte.
type timedWriter struct {
	http.ResponseWriter
	limit   time.Duration
	started bool
}

func (w *timedWriter) Write(data []byte) (int, error) {
	if !w.started {
		w.started = true
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.limit))
	}
	return w.ResponseWriter.Write(data)
}

// Flush only marks the header as written. The reply is one message, which goes out when the handler returns.
func (w *timedWriter) Flush() { _, _ = w.Write(nil) }

// sharingCodec sends the bytes of a message from wrap without copying them.
type sharingCodec struct{ encoding.CodecV2 }

func (c sharingCodec) Marshal(message any) (mem.BufferSlice, error) {
	if wrapped, ok := message.(*emptypb.Empty); ok {
		return mem.BufferSlice{mem.SliceBuffer(wrapped.ProtoReflect().GetUnknown())}, nil
	}
	return c.CodecV2.Marshal(message)
}
