// Command service answers TensorFlow Serving's REST and gRPC calls from servers of its own, beside a route of
// its own. Copy it to serve a model whose ops you write in Go: register them first, as examples/privateop does.
//
//	service -name mish tests/fixtures/mish/model
//	curl -d '{"instances": [[-2, 0, 1]]}' localhost:8501/v1/models/mish:predict
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"

	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
)

var (
	restAddress = flag.String("listen", "127.0.0.1:8501", "the address for REST")
	grpcAddress = flag.String("grpc", "127.0.0.1:8500", "the address for gRPC")
	name        = flag.String("name", "default", "the model's name")
)

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: service [flags] MODEL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A later signal ends the process at once. An immediate repeat, as from timeout, does not.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })

	models := must(serving.Open(ctx, nil, serving.Model{Name: *name, Path: flag.Arg(0)}))
	defer models.Close()
	must(models.Acquire(serving.Ref{Name: *name})).Release() // Do not start without a good version.
	protocol := tfserving.New(models, nil)

	grpcServer := grpc.NewServer()
	protocol.RegisterGRPC(grpcServer)
	protocol.RegisterHealth(grpcServer)

	mux := http.NewServeMux()
	mux.Handle("/", protocol)
	mux.HandleFunc("GET /opbridge/report", func(w http.ResponseWriter, _ *http.Request) {
		lease, err := models.Acquire(serving.Ref{Name: *name})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		report := lease.Model.Info().Report
		lease.Release()
		_ = json.NewEncoder(w).Encode(report) // The client may have left.
	})
	restServer := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	restPort, grpcPort := must(net.Listen("tcp", *restAddress)), must(net.Listen("tcp", *grpcAddress))
	log.Println("listening on", restPort.Addr(), "and", grpcPort.Addr())
	go func() { log.Println(restServer.Serve(restPort)); stop() }()
	go func() { _ = grpcServer.Serve(grpcPort); stop() }()
	<-ctx.Done()
	log.Println("finishing the requests in flight")
	protocol.Drain()
	_ = restServer.Shutdown(context.Background())
	grpcServer.GracefulStop()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
