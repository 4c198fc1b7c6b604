package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	tf "github.com/wamuir/graft/tensorflow"
	"golang.org/x/sync/errgroup"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// A modelRequest asks for one timing. onnx_worker.py answers it in the same way.
type modelRequest struct {
	Shape   []int64
	Callers int
}

type modelResponse struct {
	Runtime string
	Seconds float64
	// Sample is the start of the result.
	Sample []float64
}

// modelBurst is how long one timing of a model lasts at least.
const modelBurst = 60 * time.Millisecond

// serveModel answers requests on stdin.
func serveModel(e engine, dir string) error {
	model, err := savedmodel.Open(dir)
	if err != nil {
		return err
	}
	switch e {
	case optimizedEngine:
		err = model.Prepare(context.Background(), savedmodel.WithOptimization())
		if err == nil && len(model.Report.Fusion.Fused) == 0 {
			err = fmt.Errorf("nothing was fused: %+v", model.Report.Fusion)
		}
	case xlaEngine:
		model.Dir, err = compiledCopy(model)
		defer os.RemoveAll(model.Dir)
	}
	if err != nil {
		return err
	}
	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
	if err != nil {
		return err
	}
	for in := json.NewDecoder(os.Stdin); ; {
		var req modelRequest
		if err := in.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		resp, err := timeModel(loaded, model.Signatures["serving_default"], req)
		runtime.GC() // graft frees tensors only from finalizers
		if err := cmp.Or(err, json.NewEncoder(os.Stdout).Encode(resp)); err != nil {
			return err
		}
	}
}

// compiledCopy returns a new folder with the model as if its signature had jit_compile=True.
func compiledCopy(model *savedmodel.Model) (string, error) {
	file, err := modelfile.Read(model.File, true)
	if err != nil {
		return "", err
	}
	g := graph.New(file.Model.GetMetaGraphs()[0])
	for _, output := range model.Signatures["serving_default"].Outputs {
		g.Main().Node(output.Name).SetAttr(graph.MustCompile, tfpb.BoolAttr(true))
	}
	encoded, err := file.Encode()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(os.WriteFile(filepath.Join(dir, modelfile.BinaryName), encoded, 0o600),
		os.Symlink(filepath.Join(model.SourceDir, "variables"), filepath.Join(dir, "variables")))
}

func timeModel(model *tf.SavedModel, signature savedmodel.Signature, req modelRequest) (resp modelResponse, err error) {
	find := func(t savedmodel.Tensor) tf.Output {
		node, port, _ := strings.Cut(t.Name, ":")
		index, _ := strconv.Atoi(port)
		return model.Graph.Operation(node).Output(index)
	}
	feeds := map[tf.Output]*tf.Tensor{}
	for key, input := range signature.Inputs {
		feeds[find(input)], err = toGraft(modelInput(key, slices.Concat(req.Shape, input.Shape[len(req.Shape):])))
		if err != nil {
			return resp, err
		}
	}
	output, named := signature.Outputs["last_hidden_state"]
	if !named {
		output = signature.Outputs["y"]
	}
	fetches := []tf.Output{find(output)}
	start := time.Now()
	first, err := model.Session.Run(feeds, fetches, nil)
	took := time.Since(start)
	if err != nil {
		return resp, err
	}
	var content bytes.Buffer
	if _, err := first[0].WriteContentsTo(&content); err != nil {
		return resp, err
	}
	for range 64 {
		resp.Sample = append(resp.Sample, float64(math.Float32frombits(binary.LittleEndian.Uint32(content.Next(4)))))
	}
	resp.Runtime, resp.Seconds = nativeHost.runtime(), took.Seconds()
	if req.Callers == 1 && took > modelBurst { // so long a call needs none to warm the caches
		return resp, nil
	}

	var group errgroup.Group
	calls, start := make([]int, req.Callers), time.Now()
	for i := range calls {
		group.Go(func() (err error) {
			for ; err == nil && (calls[i] == 0 || time.Since(start) < modelBurst); calls[i]++ {
				_, err = model.Session.Run(feeds, fetches, nil)
			}
			return err
		})
	}
	err = group.Wait()
	total := 0
	for _, count := range calls {
		total += count
	}
	resp.Seconds = time.Since(start).Seconds() / float64(total)
	return resp, err
}

func modelInput(key string, shape []int64) tensor.Tensor {
	switch key {
	case "input_ids":
		return filled(int32Type, shape, func(i int) float64 { return float64(1000 + i*37%20000) })
	case "attention_mask":
		return filled(int32Type, shape, func(int) float64 { return 1 })
	case "token_type_ids":
		return filled(int32Type, shape, func(int) float64 { return 0 })
	}
	return filled(float32Type, shape, func(i int) float64 { return math.Sin(float64(i)) })
}
