package serve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/opbridge-go/opbridge/serving/tfserving"
)

func (c *Config) newServer(p port, protocol *tfserving.Server) *http.Server {
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10,
		// That is longer than load balancers keep a connection, so that it is they who close one.
		IdleTimeout: 15 * time.Minute,
		// It would tell of each probe that opens the port and says nothing.
		ErrorLog: slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug),
	}
	if p.protocol == rest {
		server.Handler = c.withMetrics(protocol)
		return server
	}
	server.Handler, server.TLSConfig, server.Protocols = protocol.GRPCHandler(), c.TLS.Clone(), &http.Protocols{}
	server.Protocols.SetHTTP1(true) // to tell a REST client of its mistake
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(c.TLS == nil)
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 4096}
	if c.ConnectionAge > 0 {
		limitAge(server, c.ConnectionAge)
	}
	return server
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

// limitAge has clients connect again now and then, which is how new replicas behind a load balancer get their share.
func limitAge(server *http.Server, age time.Duration) {
	type openedKey struct{}
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, openedKey{}, time.Now())
	}
	inner := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if opened, _ := r.Context().Value(openedKey{}).(time.Time); time.Since(opened) > age {
			w.Header().Set("Connection", "close") // HTTP/2 sends GOAWAY for this
		}
		inner.ServeHTTP(w, r)
	})
}
