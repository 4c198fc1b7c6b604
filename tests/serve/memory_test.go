package serve

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// growth returns how far a server's resident memory rises, at its peak, during some work.
func growth(t testing.TB, server *served.Server, work func()) float64 {
	read := func(field string) float64 {
		found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(harness.Read(t, fmt.Sprint("/proc/", server.Cmd.Process.Pid, "/status")))
		kB, err := strconv.ParseFloat(string(found[1]), 64)
		require.NoError(t, err)
		return kB * 1024
	}
	require.NoError(t, os.WriteFile(fmt.Sprint("/proc/", server.Cmd.Process.Pid, "/clear_refs"), []byte("5"), 0), "it resets the peak")
	before := read("VmRSS")
	work()
	return read("VmHWM") - before
}

// A shape sends a request of so many values, and returns the bytes of its body, its reply and its tensors together.
type shape func(t testing.TB, server *served.Server, count int) int

func viaREST(url, start, item, end string, tensorBytes int, packed bool) shape {
	return func(t testing.TB, server *served.Server, count int) int {
		body := start + strings.Repeat(item+",", count-1) + item + end
		if packed {
			return len(body) + len(server.Expect(t, 200, url, zipped(t, body), "Content-Encoding", "gzip")) + count*tensorBytes
		}
		return len(body) + len(server.Expect(t, 200, url, body)) + count*tensorBytes
	}
}

func vectorRequest(signature, name string, value *tfpb.TensorProto, count int) *servingpb.PredictRequest {
	value.TensorShape = tfpb.Shape([]int64{int64(count)})
	return &servingpb.PredictRequest{
		ModelSpec: &servingpb.ModelSpec{Name: "calls", SignatureName: signature}, Inputs: map[string]*tfpb.TensorProto{name: value},
	}
}

func viaGRPC(request func(count int) *servingpb.PredictRequest, tensorBytes int, opts ...grpc.CallOption) shape {
	return func(t testing.TB, server *served.Server, count int) int {
		sent, response := request(count), &servingpb.PredictResponse{}
		require.NoError(t, server.Call(t.Context(), "Predict", sent, response, opts...))
		return proto.Size(sent) + proto.Size(response) + count*tensorBytes
	}
}

func content(count int) *servingpb.PredictRequest {
	return vectorRequest("floats", "x", &tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, TensorContent: make([]byte, 4*count)}, count)
}

func listed(count int) *servingpb.PredictRequest {
	return vectorRequest("floats", "x", &tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, FloatVal: make([]float32, count)}, count)
}

func words(count int) *servingpb.PredictRequest {
	return vectorRequest("remember", "text", &tfpb.TensorProto{Dtype: tfpb.DataType_DT_STRING, StringVal: slices.Repeat([][]byte{[]byte("a few words")}, count)}, count)
}

// Each body has about 4 MB at its count.
var shapes = []struct {
	name  string
	count int
	send  shape
}{
	{"REST, floats", 1e6, viaREST(callsURL, `{"signature_name": "floats", "instances": [`, "0.5", "]}", 8, false)},
	{"REST, floats in gzip", 1e6, viaREST(callsURL, `{"signature_name": "floats", "inputs": [`, "0.5", "]}", 8, true)},
	{"REST, named rows", 4e5, viaREST(callsURL, `{"signature_name": "floats", "instances": [`, `{"x":0.5}`, "]}", 8, false)},
	{"REST, texts", 3e5, viaREST(callsURL, `{"signature_name": "remember", "inputs": [`, `"a few words"`, "]}", tensor.StringBytes+11, false)},
	{"REST, Examples", 3e5, viaREST("/v1/models/estimator:classify", `{"examples": [`, `{"age":31.5}`, "]}", tensor.StringBytes+19+8, false)},
	{"gRPC, content", 1e6, viaGRPC(content, 8)},
	{"gRPC, content in gzip", 1e6, viaGRPC(content, 8, grpc.UseCompressor(gzip.Name))},
	{"gRPC, a list", 1e6, viaGRPC(listed, 8)},
	{"gRPC, texts", 3e5, viaGRPC(words, tensor.StringBytes+11)},
}

// peakRatio takes a new server, since one that has had a large request may keep the memory for the next.
func peakRatio(t testing.TB, send shape, count int) (ratio, bytes float64) {
	config := fmt.Sprintf(`model_config_list {config {name: "calls" base_path: %q} config {name: "estimator" base_path: %q}}`, callsModel(t), estimatorModel(t))
	server := served.Command(t, "--model_config_file="+harness.Write(t, config, t.TempDir(), "models"))
	send(t, server, 100)
	var size int
	bytes = growth(t, server, func() { size = send(t, server, count) })
	return bytes / float64(size), bytes
}

// BenchmarkRequestMemory prints how far each shape of request raises a server's memory.
func BenchmarkRequestMemory(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			for b.Loop() {
				ratio, bytes := peakRatio(b, s.send, s.count)
				b.ReportMetric(ratio, "ratio")
				b.ReportMetric(bytes/1e6, "MB")
				b.ReportMetric(0, "ns/op")
			}
		})
	}
}
