package serve

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

const (
	callsURL = "/v1/models/calls:predict"
	small    = `{"inputs": {"x": 1}}`
)

// metrics returns the counters' and gauges' values and the histograms' counts, as "name{value,value}".
func metrics(t *testing.T, protocol *tfserving.Server) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(protocol.Metrics())
	families, err := registry.Gather()
	require.NoError(t, err)
	all := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			all[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return all
}

func awaitInFlight(t *testing.T, protocol *tfserving.Server, least, most float64) {
	t.Helper()
	served.Await(t, fmt.Sprint("bytes in flight from ", least, " to ", most), func() bool {
		bytes := metrics(t, protocol)["opbridge_in_flight_bytes{}"]
		return bytes >= least && bytes <= most
	})
}

// begin sends the start of a REST call whose body has some size.
func begin(t *testing.T, server *served.Server, size int, start string) net.Conn {
	conn, err := net.Dial("tcp", server.REST)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", callsURL, size, start)
	require.NoError(t, err)
	return conn
}

func requireReply(t *testing.T, conn net.Conn, status int, words string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, status, response.StatusCode, "%s", text)
	require.Contains(t, string(text), words)
}

// begun is a Predict over plain HTTP/2, which a test can stall. The channel gets the reply once that has a header.
type begun struct {
	*io.PipeWriter
	replies chan *http.Response
}

func beginGRPC(t *testing.T, server *served.Server, start string) begun {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	body, rest := io.Pipe()
	request, err := http.NewRequestWithContext(t.Context(), "POST", "http://"+server.GRPC+"/tensorflow.serving.PredictionService/Predict", body)
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/grpc")
	replies := make(chan *http.Response, 1)
	go func() {
		response, _ := transport.RoundTrip(request) //nolint:bodyclose // the test's context ends it
		replies <- response
	}()
	t.Cleanup(func() { _ = rest.Close() })
	_, _ = io.WriteString(rest, start) // a refusal cuts it short
	return begun{rest, replies}
}

func prefix(size int) string { return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(size))) }

func requireGRPCReply(t *testing.T, call begun, code codes.Code, words string) {
	t.Helper()
	response := <-call.replies
	require.NotNil(t, response)
	_, err := io.Copy(io.Discard, response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	require.Equal(t, fmt.Sprint(int(code)), response.Trailer.Get("Grpc-Status"))
	require.Contains(t, response.Trailer.Get("Grpc-Message"), words)
}

func TestARequestPastALimitIsRefusedBeforeItIsRead(t *testing.T) {
	const limit = 1 << 20
	server, protocol := served.Mount(t, shared(t), tfserving.Options{MaxRequestBytes: limit, MaxInFlightBytes: 32 * limit})
	requireReply(t, begin(t, server, limit+1, ""), 413, "over 1 MiB")
	requireGRPCReply(t, beginGRPC(t, server, prefix(limit+1)), codes.ResourceExhausted, "over 1 MiB")
	// This client sends it all before it reads.
	requireReply(t, begin(t, server, 20*limit, strings.Repeat(" ", 20*limit)), 413, "over 1 MiB")

	padded := func(size int) string { return small + strings.Repeat(" ", size-len(small)) }
	server.Expect(t, 200, callsURL, padded(limit))
	server.Expect(t, 200, callsURL, zipped(t, padded(limit)), "Content-Encoding", "gzip")
	server.Expect(t, 413, callsURL, zipped(t, padded(limit+1)), "Content-Encoding", "gzip")
	_, err := predict(t, server, floats(`tensor_content: "`+strings.Repeat("a", limit)+`"`), grpc.UseCompressor(gzip.Name))
	requireCode(t, err, codes.ResourceExhausted, "over 1 MiB")

	_, err = predict(t, server, floats(fmt.Sprintf(`tensor_shape {dim {size: %d}}`, limit)))
	require.NoError(t, err)
	_, err = predict(t, server, floats(fmt.Sprintf(`tensor_shape {dim {size: %d}}`, limit+1)))
	requireCode(t, err, codes.ResourceExhausted, "tensors take over 4 MiB")
	withContext := fmt.Sprintf(`{"context": {"city": %q}, "examples": [%s{}]}`, strings.Repeat("a", 1<<16), strings.Repeat("{},", 1<<16))
	require.Contains(t, server.Expect(t, 413, "/v1/models/estimator:classify", withContext), "tensors take over 4 MiB")
	require.Contains(t, server.Expect(t, 429, callsURL, `{"signature_name": "zeros", "inputs": [8000000]}`), "ask for less")
	awaitInFlight(t, protocol, 0, 0)
}

func TestAllRequestsTogetherHaveALimitThatSparesTheSmallOnes(t *testing.T) {
	const size = 4 << 20
	server, protocol := served.Mount(t, shared(t), tfserving.Options{MaxInFlightBytes: 3 * size})
	for range 10 {
		begin(t, server, size, "{") // a promise takes next to nothing
	}
	half := strings.Repeat(" ", size/2)
	first := begin(t, server, size, half)
	awaitInFlight(t, protocol, size, 1.2*size)
	beginGRPC(t, server, prefix(size)+half)
	awaitInFlight(t, protocol, 2*size, 2.2*size)

	requireReply(t, begin(t, server, size, half), 429, "try again")
	requireGRPCReply(t, beginGRPC(t, server, prefix(size)+half), codes.ResourceExhausted, "try again")
	server.Expect(t, 200, callsURL, small)

	_, err := io.WriteString(first, half[len(small):]+small)
	require.NoError(t, err)
	requireReply(t, first, 200, `{"outputs":2.0}`)
	awaitInFlight(t, protocol, size, 1.2*size)
	server.Expect(t, 200, callsURL, half+half+small)
}

// stall leaves a request half sent and a large reply unread, in each protocol.
func stall(t *testing.T, server *served.Server) (net.Conn, begun) {
	const zeros = `{"signature_name": "zeros", "inputs": [8000000]}`
	begin(t, server, len(zeros), zeros)
	message := harness.Marshal(t, served.Text(t, &servingpb.PredictRequest{}, floats(`tensor_shape {dim {size: 4000000}}`)))
	call := beginGRPC(t, server, prefix(len(message))+string(message))
	require.NoError(t, call.Close())
	require.NotNil(t, <-call.replies)
	return begin(t, server, 100, "{"), beginGRPC(t, server, prefix(100)+"\n")
}

func TestASlowClientHoldsNoModel(t *testing.T) {
	models := open(t)
	server, protocol := served.Mount(t, models, tfserving.Options{ClientTimeout: time.Hour})
	lease, err := models.Acquire(serving.Ref{Name: "calls"})
	require.NoError(t, err)
	lease.Release()
	stall(t, server)
	awaitInFlight(t, protocol, 80e6, 81e6)

	require.NoError(t, models.Configure())
	served.Await(t, "the model's Close", func() bool {
		_, err := lease.Model.Call(t.Context(), "recall", nil)
		return errors.Is(err, inference.ErrClosed)
	})
	awaitInFlight(t, protocol, 80e6, 81e6)
}

func TestASlowClientIsCutOff(t *testing.T) {
	server, protocol := served.Mount(t, shared(t), tfserving.Options{ClientTimeout: time.Second})
	conn, call := stall(t, server)
	requireReply(t, conn, 408, "did not arrive within 1s")
	requireGRPCReply(t, call, codes.DeadlineExceeded, "did not arrive within 1s")
	awaitInFlight(t, protocol, 0, 0)
}

func TestMetricsHaveTensorFlowServingsNamesAndNoClientsWords(t *testing.T) {
	models := open(t)
	server, protocol := served.Mount(t, models, tfserving.Options{})
	server.Expect(t, 200, callsURL, small)
	server.Expect(t, 400, callsURL, "{")
	server.Expect(t, 200, "/v1/models/estimator:classify", `{"examples": [{"age": 1}, {"age": 2}]}`)
	_, err := predict(t, server, floats(oneFloat))
	require.NoError(t, err)
	for i := range 10 {
		server.Expect(t, 404, fmt.Sprintf("/v1/models/forged%d%%0A%%FF:predict", i), small)
		server.Expect(t, 400, fmt.Sprintf("/v1/models/calls/labels/forged%d:predict", i), small)
		_, err := predict(t, server, fmt.Sprintf(`model_spec {name: "forged%d"}`, i))
		requireCode(t, err, codes.NotFound, "forged")
	}
	got := metrics(t, protocol)
	require.Subset(t, got, map[string]float64{
		":tensorflow:serving:request_count{calls,OK}":                2,
		":tensorflow:serving:request_count{calls,INVALID_ARGUMENT}":  11,
		":tensorflow:serving:request_count{,NOT_FOUND}":              20,
		":tensorflow:serving:request_latency{predict,REST,calls}":    1,
		":tensorflow:serving:request_latency{Predict,GRPC,calls}":    1,
		":tensorflow:serving:runtime_latency{Predict,calls,TF1}":     2,
		":tensorflow:serving:request_example_count_total{estimator}": 2,
		"opbridge_calls_total{calls,answered,1}":                     2,
		"opbridge_calls_waiting{mish,123}":                           0,
		"opbridge_version_broken{mish,7}":                            0,
	})
	require.NotContains(t, fmt.Sprint(got, server.Log), "forged")

	require.NoError(t, models.Configure(serving.Model{Name: "calls", Path: callsModel(t)}))
	require.NotContains(t, fmt.Sprint(metrics(t, protocol)), "estimator")
}
