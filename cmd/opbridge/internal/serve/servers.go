package serve

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opbridge-go/opbridge/serving/tfserving"
)

// greetingLimit is how long a client may take over its TLS handshake, or a request's header.
const greetingLimit = 10 * time.Second

// newServer returns the server for a port, and the listener to give it. When the context ends, clients are asked to disconnect.
func (c *Config) newServer(ctx context.Context, p port, protocol *tfserving.Server) (*http.Server, net.Listener) {
	server := &http.Server{
		ReadHeaderTimeout: greetingLimit, MaxHeaderBytes: 64 << 10,
		// This is longer than load balancers keep an idle connection, so that they close it first.
		IdleTimeout: 15 * time.Minute,
		// Go's server logs each health probe that connects and sends nothing, so its log is kept at the debug level.
		ErrorLog: slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug),
	}
	if p.protocol == rest {
		handler := c.withMetrics(protocol)
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if ctx.Err() != nil {
				w.Header().Set("Connection", "close")
			}
			handler.ServeHTTP(w, r)
		})
		return server, p
	}
	server.Handler, server.Protocols, server.HTTP2 = protocol.GRPCHandler(), &http.Protocols{}, &http.HTTP2Config{MaxConcurrentStreams: 4096}
	server.Protocols.SetHTTP1(true)            // to tell a REST client of its mistake
	server.Protocols.SetUnencryptedHTTP2(true) // TLS, if any, is handled by the listener
	listener := &grpcListener{Listener: p, stopping: ctx, age: c.ConnectionAge, patience: c.Protocol.ClientTimeout}
	if c.TLS != nil {
		listener.Listener = tls.NewListener(p, c.TLS)
	}
	return server, listener
}

func (c *Config) withMetrics(protocol *tfserving.Server) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(protocol.Metrics(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.MetricsPath == "" || r.URL.Path != c.MetricsPath {
			protocol.ServeHTTP(w, r)
			return
		}
		control, deadline := http.NewResponseController(w), time.Now().Add(c.Protocol.ClientTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		metrics.ServeHTTP(w, r)
	})
}
