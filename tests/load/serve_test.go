package load

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// overGRPC returns a call of the default model, as a Go client makes it.
func overGRPC(b *testing.B, server *served.Server, inputs tensors) func() error {
	request := &servingpb.PredictRequest{ModelSpec: &servingpb.ModelSpec{Name: "default"}, Inputs: map[string]*tfpb.TensorProto{}}
	for name, input := range inputs {
		request.Inputs[name] = input.Core().Elements.Proto()
	}
	return func() error { return server.Call(b.Context(), "Predict", request, &servingpb.PredictResponse{}) }
}

func inProcess(b *testing.B, model *inference.Model, inputs tensors) func() error {
	return func() error {
		_, err := model.Call(b.Context(), "", inputs)
		return err
	}
}

// BenchmarkServeSmallCall gives what `opbridge serve`, in another process, adds to the median call. For gRPC that should be at most 300 µs.
func BenchmarkServeSmallCall(b *testing.B) {
	path := harness.Load(b, "mish").Model
	model := harness.Serve(b, path, &inference.Options{Loader: []loader.Option{loader.WithLibraryPath(filepath.Dir(harness.Library(b)))}})
	server := served.Command(b, path)
	x, err := inference.NewTensor([]float32{-2, 0, 1}, 1, 3)
	require.NoError(b, err)
	microseconds := func(call func() error) float64 {
		var times []float64
		for begin := time.Now(); time.Since(begin) < spell/6; {
			start := time.Now()
			require.NoError(b, call())
			times = append(times, time.Since(start).Seconds()*1e6)
		}
		return median(times)
	}
	report(b, func() map[string]float64 {
		own := microseconds(inProcess(b, model, tensors{"x": x}))
		return map[string]float64{
			"in-process-µs": own, "gRPC-adds-µs": microseconds(overGRPC(b, server, tensors{"x": x})) - own,
			"REST-adds-µs": microseconds(func() error {
				server.Expect(b, 200, "/v1/models/default:predict", `{"instances": [[-2, 0, 1]]}`)
				return nil
			}) - own,
		}
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkServeThroughput gives the answers a second over gRPC as a share of those in one process, for eight
// callers. It should be at least 0.9. They run on the server's cores, and it also gives the share of those that they take.
func BenchmarkServeThroughput(b *testing.B) {
	model := optimized(b, "minilm", inference.Options{})
	server := served.Command(b, filepath.Join(harness.Script(b, "hugging-face.sh"), "minilm/model"), "--optimize")
	rate := func(call func() error) float64 {
		var answers atomic.Int64
		var done sync.WaitGroup
		start := time.Now()
		for range 8 {
			done.Go(func() {
				for time.Since(start) < spell/2 && assert.NoError(b, call()) {
					answers.Add(1)
				}
			})
		}
		done.Wait()
		return float64(answers.Load()) / time.Since(start).Seconds()
	}
	for _, shape := range [][2]int64{{1, 16}, {1, 128}, {8, 128}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			inputs := tokens(b, shape[0], shape[1])
			own, remote := inProcess(b, model, inputs), overGRPC(b, server, inputs)
			report(b, func() map[string]float64 {
				before := rate(own)
				start, used := time.Now(), cpuTime(b)
				through := rate(remote) + rate(remote)
				clients := (cpuTime(b) - used).Seconds() / time.Since(start).Seconds() / float64(runtime.NumCPU())
				after := rate(own)
				return map[string]float64{"in-process/s": (before + after) / 2, "share": through / (before + after), "clients-cores": clients}
			})
		})
	}
}
