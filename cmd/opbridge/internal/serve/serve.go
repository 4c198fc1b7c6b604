// Package serve runs the servers of `opbridge serve`, from the first load to the last request.
package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
)

// Config is all that the command line and its files say.
type Config struct {
	// Model is the one to serve, unless ModelsFile lists the models. That file is
	// read again every ModelsPoll, if ModelsPoll is positive.
	Model      serving.Model
	ModelsFile string
	ModelsPoll time.Duration
	// IsBasePath says that the model's path was given as a folder of versions, so other files in it do not suggest a wrong path.
	IsBasePath bool
	Serving    serving.Options
	Protocol   tfserving.Options

	// A port of 0, or a socket of "", is off.
	Host               string
	GRPCPort, RESTPort int
	GRPCSocket         string
	// TLS and ConnectionAge are for gRPC alone, as in TensorFlow Serving. They may be nil and 0.
	TLS           *tls.Config
	ConnectionAge time.Duration
	// MetricsPath is on the REST port, or is "".
	MetricsPath string

	Logger *slog.Logger
}

const (
	// notice is how long clients have to leave their connections. A request that is on its way when one closes is lost.
	notice = time.Second
	// drainLimit is how long the requests in flight may take after that.
	drainLimit = 30 * time.Second
)

// Run serves until the context ends, and then finishes the requests in flight.
// The process must end next: nothing waits for a load, or for a kernel whose caller has left.
func Run(ctx context.Context, c Config) error {
	c.Serving.Logger, c.Protocol.Logger = c.Logger, c.Logger
	// Health probes treat an open port as a ready server, so the ports stay closed until the models have loaded. They
	// are opened briefly now, so that a port in use is reported without waiting for the loads.
	ports, err := c.listen()
	if err != nil {
		return err
	}
	ports.close()
	c.describeReach(ports)

	models, listed, err := c.open(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if ports, err = c.listen(); err != nil {
		return err
	}
	if c.ModelsFile != "" && c.ModelsPoll > 0 {
		go c.follow(ctx, models, listed)
	}
	protocol := tfserving.New(models, &c.Protocol)
	failed := make(chan error, len(ports))
	var servers []*http.Server
	for _, port := range ports {
		server, listener := c.newServer(ctx, port, protocol)
		servers = append(servers, server)
		go func() { failed <- server.Serve(listener) }()
		c.Logger.Info("opbridge: listening", "protocol", port.protocol, "address", port.Addr().String(), "tls", port.protocol == grpc && c.TLS != nil)
	}
	if !models.Ready() {
		c.Logger.Warn("opbridge: the server is not ready until each model has a good version")
	}
	select {
	case err := <-failed:
		return fmt.Errorf("cannot go on listening: %w", err)
	case <-ctx.Done():
	}
	c.Logger.Info("opbridge: finishing the requests in flight")
	protocol.Drain()
	ports.close()
	time.Sleep(notice)
	return drain(servers)
}

func drain(servers []*http.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit)
	defer cancel()
	var all errgroup.Group
	for _, server := range servers {
		all.Go(func() error { return server.Shutdown(ctx) })
	}
	if err := all.Wait(); err != nil {
		return fmt.Errorf("some requests had not ended after %v, and were cut off: %w", drainLimit, err)
	}
	return nil
}
