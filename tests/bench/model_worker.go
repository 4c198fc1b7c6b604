package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

const (
	signature   = "serving_default"
	manyCallers = 16
)

// A modelRequest asks for a result or a timing. peer_worker.py answers it in the same way, for one caller.
type modelRequest struct {
	// Inputs is a folder of .npy files.
	Inputs string
	// Outputs, if set, is where to write the results of one call, which is not timed.
	Outputs string
	Callers int
	// Burst is how long a timing lasts at least.
	Burst time.Duration
}

type modelResponse struct {
	Runtime string
	PerCall time.Duration
}

// serveModel answers requests on stdin.
func serveModel(e engine, dir string) error {
	opts := &inference.Options{SkipPrepare: e == stockEngine, SkipWarmUp: true, MaxRunning: manyCallers}
	if e == optimizedEngine {
		opts.Loader = []loader.Option{savedmodel.WithOptimization()}
	}
	model, err := inference.Load(context.Background(), dir, opts)
	if err != nil {
		return err
	}
	if e == optimizedEngine && model.Info().Report.Fusion.Skipped != "" {
		return fmt.Errorf("it was not optimised: %s", model.Info().Report.Fusion.Skipped)
	}
	for in := json.NewDecoder(os.Stdin); ; {
		var req modelRequest
		if err := in.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		perCall, err := answer(model, req)
		if err := cmp.Or(err, json.NewEncoder(os.Stdout).Encode(modelResponse{nativeHost.runtime(), perCall})); err != nil {
			return err
		}
	}
}

func answer(model *inference.Model, req modelRequest) (time.Duration, error) {
	inputs := map[string]inference.Tensor{}
	for key, input := range model.Info().Signatures[signature].Inputs {
		data, err := os.ReadFile(filepath.Join(req.Inputs, key+".npy"))
		if err == nil {
			inputs[key], err = inference.Parse(data, input)
		}
		if err != nil {
			return 0, err
		}
	}
	if req.Outputs != "" {
		outputs, err := model.Call(context.Background(), signature, inputs)
		return 0, cmp.Or(err, writeOutputs(req.Outputs, outputs))
	}
	call := func() error {
		_, err := model.Call(context.Background(), signature, inputs)
		return err
	}
	if req.Callers > 1 {
		return timeCrowd(call, req)
	}
	var times []time.Duration
	for begin := time.Now(); len(times) < 2 || time.Since(begin) < req.Burst; {
		start := time.Now()
		if err := call(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	return median(times[1:]), nil // the first call finds another engine's data in the caches
}

func writeOutputs(dir string, outputs map[string]inference.Tensor) error {
	for key, output := range outputs {
		data, err := output.MarshalNPY()
		if err := cmp.Or(err, os.WriteFile(filepath.Join(dir, key+".npy"), data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// timeCrowd returns the time that passes per call. It waits for every call, since one may outlast the burst.
func timeCrowd(call func() error, req modelRequest) (time.Duration, error) {
	var group errgroup.Group
	var calls atomic.Int64
	start := time.Now()
	for range req.Callers {
		group.Go(func() error {
			for {
				calls.Add(1)
				if err := call(); err != nil || time.Since(start) > req.Burst {
					return err
				}
			}
		})
	}
	err := group.Wait()
	return time.Since(start) / time.Duration(calls.Load()), err
}
