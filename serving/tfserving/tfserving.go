// Package tfserving answers TensorFlow Serving's gRPC and REST clients from a set of models.
// A service mounts it in servers of its own:
//
//	protocol := tfserving.New(models, nil)
//	protocol.RegisterGRPC(grpcServer)
//	mux.Handle("/v1/", protocol)
//	prometheus.MustRegister(protocol.Metrics())
//
// It registers no message under TensorFlow's names, so it links beside a binding and beside generated clients.
package tfserving

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/serving"
)

// Options are for a Server. Nil and the zero value mean the defaults, as does a negative number.
type Options struct {
	// MaxRequestBytes bounds a request, as it is sent and after decompression. With 0 it is 64 MiB.
	// Its tensors may take four times that.
	MaxRequestBytes int64
	// MaxInFlightBytes bounds the bodies, tensors and replies of all requests together.
	// With 0 it is a quarter of the memory that the process may have, up to 1 GiB.
	MaxInFlightBytes int64
	// ClientTimeout is how long a client may take to send its request, and again to read the reply.
	// RESTTimeout is the deadline of a REST call, as a gRPC client sets its own. Each is 30 s with 0.
	ClientTimeout, RESTTimeout time.Duration

	// AllowReload turns on HandleReloadConfigRequest, with which any client can load any path.
	AllowReload bool
	// AllowCORS lets the scripts of any web page make REST calls and read the replies.
	AllowCORS bool
	// TensorContent puts a gRPC reply's numbers in tensor_content, in place of float_val and the like.
	TensorContent bool

	// Logger is told of failures that are not the client's. It is slog's default if nil.
	Logger *slog.Logger
}

// Server answers for a set of models, which it does not close. It is safe for concurrent use.
type Server struct {
	models  *serving.Set
	opts    Options
	budget  budget
	metrics *metrics

	// draining is closed by Drain.
	draining chan struct{}
	drain    sync.Once
}

// New returns a server that listens nowhere yet.
func New(models *serving.Set, opts *Options) *Server {
	s := &Server{models: models, opts: *cmp.Or(opts, &Options{}), draining: make(chan struct{})}
	o := &s.opts
	// A protobuf message can have no more than 2 GiB.
	o.MaxRequestBytes = min(cmp.Or(max(o.MaxRequestBytes, 0), 64<<20), 2<<30)
	o.ClientTimeout, o.RESTTimeout = cmp.Or(max(o.ClientTimeout, 0), 30*time.Second), cmp.Or(max(o.RESTTimeout, 0), 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	s.budget.limit = cmp.Or(max(o.MaxInFlightBytes, 0), min(memory.Limit()/4, 1<<30))
	s.budget.mostInputs = 4 * o.MaxRequestBytes
	s.metrics = newMetrics(s)
	return s
}
