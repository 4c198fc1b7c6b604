package tfserving

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
)

// Metrics returns TensorFlow Serving's counts and latencies of requests, and each served version's inference.Stats.
func (s *Server) Metrics() prometheus.Collector { return s.metrics }

// metrics has TensorFlow Serving's names, labels and buckets, so that dashboards keep working.
type metrics struct {
	server                   *Server
	requests, examples       *prometheus.CounterVec
	latency, runs, inRequest *prometheus.HistogramVec

	// scraped names the models that existed at the last scrape.
	scraping sync.Mutex
	scraped  []string
}

func newMetrics(s *Server) *metrics {
	const prefix = ":tensorflow:serving:"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	}
	microseconds := prometheus.ExponentialBuckets(10, 1.8, 33)
	return &metrics{
		server:    s,
		requests:  counter("request_count", "Requests to run a model, by their status.", "model_name", "status"),
		latency:   histogram("request_latency", "Microseconds to answer a request that succeeded.", microseconds, "model_name", "API", "entrypoint"),
		runs:      histogram("runtime_latency", "Microseconds in a model and its queue.", microseconds, "model_name", "API", "runtime"),
		examples:  counter("request_example_count_total", "Examples that were classified or regressed.", "model"),
		inRequest: histogram("request_example_counts", "Examples in a request.", prometheus.ExponentialBuckets(1, 2, 15), "model"),
	}
}

// label returns the label for a model's name, or "" if there is no such model, so that clients cannot add series. It is a
// copy, so it does not keep the request in memory.
func (m *metrics) label(model string) string {
	if !m.server.models.Has(model) {
		return ""
	}
	return strings.Clone(model)
}

func (m *metrics) countRequest(model, api, entrypoint string, start time.Time, err error) {
	code, model := codeOf(err), m.label(model)
	m.requests.WithLabelValues(model, servingpb.StatusProto_Code(code).String()).Inc()
	switch code {
	case codes.OK:
		m.latency.WithLabelValues(model, api, entrypoint).Observe(float64(time.Since(start).Microseconds()))
	case codes.Internal, codes.Unknown, codes.DataLoss:
		m.server.opts.Logger.Error("opbridge: a request failed", "model", model, "error", messageOf(err))
	}
}

func (m *metrics) countRun(model, api string, start time.Time) {
	m.runs.WithLabelValues(m.label(model), api, "TF1").Observe(float64(time.Since(start).Microseconds()))
}

func (m *metrics) countExamples(model string, count int) {
	model = m.label(model)
	m.examples.WithLabelValues(model).Add(float64(count))
	m.inRequest.WithLabelValues(model).Observe(float64(count))
}

func (m *metrics) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{m.requests.MetricVec, m.latency.MetricVec, m.runs.MetricVec, m.examples.MetricVec, m.inRequest.MetricVec}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(out)
	}
	describeVersions(out)
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.forgetRemoved()
	for _, vector := range m.vectors() {
		vector.Collect(out)
	}
	m.server.collectVersions(out)
}

// forgetRemoved drops the series of the models that have left the config.
func (m *metrics) forgetRemoved() {
	m.scraping.Lock()
	defer m.scraping.Unlock()
	for _, model := range m.scraped {
		if m.server.models.Has(model) {
			continue
		}
		for _, vector := range m.vectors() {
			vector.DeletePartialMatch(prometheus.Labels{"model_name": model})
			vector.DeletePartialMatch(prometheus.Labels{"model": model})
		}
	}
	m.scraped = m.server.models.Names()
}
