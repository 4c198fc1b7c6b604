// Command service answers TensorFlow Serving's REST requests for one SavedModel
// that may contain custom ops. It needs no cgo.
//
//	service -name mish tests/fixtures/mish/model
//	curl -d '{"instances": [[-2, 0, 1]]}' localhost:8501/v1/models/mish:predict
//	curl localhost:8501/v1/models/mish/metadata
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/opbridge-go/opbridge/inference"
)

var (
	listen    = flag.String("listen", "127.0.0.1:8501", "the address to listen on")
	name      = flag.String("name", "default", "the model's name in URLs")
	maxBytes  = flag.Int64("max-bytes", 4<<20, "the largest request body")
	maxValues = flag.Float64("max-values", 4e6, "the most values in one output")
	timeout   = flag.Duration("timeout", 20*time.Second, "the longest that a call may take")
)

func main() {
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: service [flags] MODEL")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := serve(ctx, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, path string) error {
	model, err := inference.Load(ctx, path, nil)
	if err != nil {
		return err
	}
	defer model.Close()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	log.Println("listening on", listener.Addr())

	server := &http.Server{Handler: routes(model), ReadTimeout: 30 * time.Second, WriteTimeout: *timeout + time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Println("finishing the requests in flight")
	grace, cancel := context.WithTimeout(context.Background(), *timeout+5*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
