// Package served starts servers of TensorFlow Serving's protocol on loopback, and calls them.
package served

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// Server is one that runs until its test ends.
type Server struct {
	// GRPC and REST are its addresses.
	GRPC, REST string
	Conn       *grpc.ClientConn
	Log        *Log
	// Cmd is set if it is a process, and Ended then gets the error of Cmd.Wait.
	Cmd   *exec.Cmd
	Ended chan error
}

// Log is a text that one goroutine writes while another reads.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(more []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(more)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Logger returns one that writes to the log.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

// Await waits until something holds, for far longer than it should take. about is shown if it never does.
func Await(t testing.TB, about any, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("it did not come about: %v", about)
		}
	}
}

// Await waits for some words.
func (l *Log) Await(t testing.TB, words string) {
	t.Helper()
	Await(t, l, func() bool { return strings.Contains(l.String(), words) })
}

// Mount serves a set in this process, as `opbridge serve` does.
func Mount(t testing.TB, models *serving.Set, opts tfserving.Options) (*Server, *tfserving.Server) {
	s := &Server{Log: &Log{}}
	opts.Logger = s.Log.Logger()
	protocol := tfserving.New(models, &opts)
	rest, h2 := httptest.NewServer(protocol), httptest.NewUnstartedServer(protocol.GRPCHandler())
	h2.Config.Protocols = &http.Protocols{}
	h2.Config.Protocols.SetUnencryptedHTTP2(true)
	h2.Start()
	t.Cleanup(rest.Close)
	t.Cleanup(h2.Close)
	s.GRPC, s.REST = h2.Listener.Addr().String(), rest.Listener.Addr().String()
	s.Conn = Dial(t, s.GRPC)
	return s, protocol
}

// Dial returns a client that takes a reply of any size. It is insecure unless an option says otherwise.
func Dial(t testing.TB, address string, opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1 << 30)),
	}, opts...)...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Ports returns a server that is not started, with two free ports, and the flags that give it those.
func Ports(t testing.TB) (*Server, []string) {
	s, flags := &Server{Log: &Log{}}, []string{}
	for flag, address := range map[string]*string{"--port=": &s.GRPC, "--rest_api_port=": &s.REST} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		*address = listener.Addr().String()
		flags = append(flags, flag+strings.TrimPrefix(*address, "127.0.0.1:"))
	}
	return s, flags
}

// Command runs `opbridge serve`, and returns once it listens.
func Command(t testing.TB, args ...string) *Server {
	s, ports := Ports(t)
	s.Start(t, harness.CommandToStart(t, append(append([]string{"serve"}, ports...), args...)...))
	return s
}

// Start runs a program that will listen on the server's ports, and returns once it does.
func (s *Server) Start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	s.Cmd, s.Ended, cmd.Stderr = cmd, make(chan error, 1), s.Log
	require.NoError(t, cmd.Start())
	var waiting sync.WaitGroup
	waiting.Go(func() { s.Ended <- cmd.Wait() })
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		waiting.Wait()
	})
	Await(t, s.Log, func() bool { return len(s.Ended) > 0 || strings.Contains(s.Log.String(), s.REST) })
	require.Empty(t, s.Ended, s.Log)
	s.Conn = Dial(t, s.GRPC)
}

// Call makes a gRPC call of a method such as "Predict".
func (s *Server) Call(ctx context.Context, method string, request, response proto.Message, opts ...grpc.CallOption) error {
	service := "PredictionService"
	if method == "GetModelStatus" || method == "HandleReloadConfigRequest" {
		service = "ModelService"
	}
	return s.Conn.Invoke(ctx, "/tensorflow.serving."+service+"/"+method, request, response, opts...)
}

// Text fills a message from protobuf's text format.
func Text[M proto.Message](t testing.TB, message M, text string) M {
	t.Helper()
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

// Send makes a REST call: a GET if the body is "", and else a POST. The headers are names and values in turn.
func (s *Server) Send(path, body string, headers ...string) (status int, reply string, err error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequest(method, "http://"+s.REST+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, strings.TrimSpace(string(text)), errors.Join(err, response.Body.Close())
}

// Expect is Send, and requires a status. It returns the reply.
func (s *Server) Expect(t testing.TB, status int, path, body string, headers ...string) string {
	t.Helper()
	got, reply, err := s.Send(path, body, headers...)
	require.NoError(t, err)
	require.Equal(t, status, got, "%s %.200s: %.2000s", path, body, reply)
	return reply
}
