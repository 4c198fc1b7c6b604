// Command service answers TensorFlow Serving's REST :predict requests for one
// SavedModel that may contain custom ops.
//
//	service -name mish tests/fixtures/mish/model
//	curl -d '{"instances": [[-2, 0, 1]]}' localhost:8501/v1/models/mish:predict
//	curl localhost:8501/opbridge/report
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

var (
	listen   = flag.String("listen", "127.0.0.1:8501", "the address to listen on")
	name     = flag.String("name", "default", "the model's name in URLs")
	maxBytes = flag.Int64("max-bytes", 4<<20, "the largest request body")
)

func main() {
	if flag.Parse(); flag.NArg() != 1 {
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
	// TensorFlow alone would accept an unknown op in a loop, and fail at the first request.
	prepared, err := savedmodel.Prepare(ctx, path)
	if err != nil {
		return err
	}
	model, err := tf.LoadSavedModel(prepared.Dir, prepared.Tags, nil)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	log.Println("listening on", listener.Addr())

	server := &http.Server{Handler: routes(model, prepared.Report), ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Println("finishing the requests in flight")
	grace, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return err
	}
	return model.Session.Close()
}

func routes(model *tf.SavedModel, report *loader.Report) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /opbridge/report", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, report)
	})
	mux.HandleFunc("POST /v1/models/{call}", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("call") != *name+":predict" {
			refuse(w, http.StatusNotFound, fmt.Errorf("this service answers only %s:predict", *name))
			return
		}
		var body request
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, *maxBytes))
		decoder.UseNumber() // float64 would round large integers.
		err := decoder.Decode(&body)
		if err == nil && !errors.Is(decoder.Decode(new(any)), io.EOF) {
			err = errors.New("something follows the JSON object")
		}
		var answer map[string]any
		if err == nil {
			answer, err = predict(model, body)
		}
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over %d bytes", *maxBytes))
		case err != nil:
			refuse(w, http.StatusBadRequest, err)
		default:
			reply(w, http.StatusOK, answer)
		}
	})
	return mux
}

func refuse(w http.ResponseWriter, status int, err error) {
	reply(w, status, map[string]string{"error": err.Error()})
}

func reply(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil { // JSON has no NaN or infinity.
		refuse(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client may have left.
}
