package serve

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"math"
	"regexp"
	"strings"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
)

// DefaultMetricsPath is the path that TensorFlow Serving uses by default.
const DefaultMetricsPath = "/monitoring/prometheus/metrics"

// Note logs that a setting has no effect in this server, and why.
func (c *Config) Note(setting, why string) {
	c.Logger.Info("opbridge: a setting has no effect", "setting", setting, "why", why)
}

// ReadBatching turns batching on, with what a --batching_parameters_file says if the path is not "".
func (c *Config) ReadBatching(path string) error {
	p, opts := &servingpb.BatchingParameters{}, &c.Serving.Inference
	if opts.Batching = (&inference.Batching{}); path == "" {
		return nil
	} else if err := servingpb.ReadFile(path, p); err != nil {
		return err
	}
	rows, batches, threads := p.GetMaxBatchSize().GetValue(), p.GetMaxEnqueuedBatches().GetValue(), p.GetNumBatchThreads().GetValue()
	if p.GetEnableLargeBatchSplitting().GetValue() {
		rows = cmp.Or(p.GetMaxExecutionBatchSize().GetValue(), rows)
		c.Note("enable_large_batch_splitting", "a call with more rows than a batch runs alone, and whole")
	}
	if min(rows, batches, threads) < 0 || threads > capi.MaxThreads {
		return escape.Errorf("%s has a negative size, or num_batch_threads over %d", path, capi.MaxThreads)
	}
	opts.Batching.MaxRows, opts.Batching.Pad, opts.MaxRunning = int(min(rows, math.MaxInt32)), p.GetPadVariableLengthInputs(), int(threads)
	if batches > 0 { // a call has at least one row, and TensorFlow Serving's batches have 1,000 by default
		opts.MaxWaiting = int(min(float64(batches)*float64(cmp.Or(rows, 1000)), math.MaxInt32))
	}
	if p.GetBatchTimeoutMicros().GetValue() > 0 {
		c.Note("batch_timeout_micros", "calls are joined while the model is busy, and never wait for others")
	}
	if len(p.GetAllowedBatchSizes()) > 0 {
		c.Note("allowed_batch_sizes", "a batch may have any number of rows")
	}
	if p.GetThreadPoolName() != nil {
		c.Note("thread_pool_name", "batches have no pool of their own")
	}
	return nil
}

// ReadMonitoring reads a --monitoring_config_file.
func (c *Config) ReadMonitoring(path string) error {
	config := &servingpb.MonitoringConfig{}
	if err := servingpb.ReadFile(path, config); err != nil {
		return err
	}
	prometheus := config.GetPrometheusConfig()
	switch c.MetricsPath = cmp.Or(prometheus.GetPath(), DefaultMetricsPath); {
	case !prometheus.GetEnable():
		c.MetricsPath = ""
	case !strings.HasPrefix(c.MetricsPath, "/"):
		return escape.Errorf("%s: the path %q must start with a slash", path, c.MetricsPath)
	case c.RESTPort == 0:
		c.Note("--monitoring_config_file", "metrics are on the REST port, so give --rest_api_port")
	}
	return nil
}

var position = regexp.MustCompile(`\(line \d+:\d+\)`)

// ReadSSL reads an --ssl_config_file.
func (c *Config) ReadSSL(path string) error {
	config := &servingpb.SSLConfig{}
	if err := servingpb.ReadFile(path, config); errors.As(err, new(*fs.PathError)) {
		return err
	} else if err != nil { // the parser's error may quote the private key, so it is not shown
		return escape.Errorf(`%s is no SSLConfig in protobuf's text format %s: give server_key, server_cert and any `+
			`custom_ca as quoted PEM text, with \n for each line break`, path, position.FindString(err.Error()))
	}
	pair, err := tls.X509KeyPair([]byte(config.GetServerCert()), []byte(config.GetServerKey()))
	if err != nil {
		return escape.Errorf("%s: server_cert and server_key must hold the PEM text of a certificate and its key, not their paths: %w", path, err)
	}
	c.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"}}
	if config.GetClientVerify() {
		c.TLS.ClientAuth, c.TLS.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !c.TLS.ClientCAs.AppendCertsFromPEM([]byte(config.GetCustomCa())) {
			return escape.Errorf("%s: client_verify needs the PEM text of the clients' authority in custom_ca", path)
		}
	}
	return nil
}
