package serve

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

const row = `{"instances": [[1, 2, 3]]}`

func TestADeploymentKeepsItsFlagsAndFiles(t *testing.T) {
	dir := t.TempDir()
	mish := harness.Load(t, "mish")
	mish.Copy(t, dir, "mish/00000001")
	config := func(more string) {
		harness.Write(t, `model_config_list { config { name: "mish" base_path: "mish" model_platform: "tensorflow" } `+more+`}`, dir, "models.config")
	}
	config("")
	server := served.Command(t, "--model_config_file="+dir+"/models.config", "--model_config_file_poll_wait_seconds=1",
		"--file_system_poll_wait_seconds=1", "--saved_model_tags=serve", "--tensorflow_intra_op_parallelism=2", "--enable_model_warmup=true",
		"--enable_batching", "--batching_parameters_file="+harness.Write(t, "max_batch_size { value: 8 }\nbatch_timeout_micros { value: 5000 }", dir, "batching"),
		"--monitoring_config_file="+harness.Write(t, `prometheus_config { enable: true, path: "/metrics" }`, dir, "monitoring"),
		"--rest_api_num_threads=16", "--rest_api_enable_cors_support", "--use_alts_credentials=false", "--per_process_gpu_memory_fraction=0.5", "--mode=native", "--optimize")
	server.Expect(t, 200, "/readyz", "")
	server.Expect(t, 200, "/v1/models/mish/versions/1:predict", row)
	page := server.Expect(t, 200, "/metrics", "")
	require.Contains(t, page, `:tensorflow:serving:request_count{model_name="mish",status="OK"} 1`)
	require.Contains(t, page, `opbridge_batch_rows_count{model_name="mish",version="1"} 1`)

	answers := func(path string) func() bool {
		return func() bool { status, _, _ := server.Send(path, row); return status == 200 }
	}
	mish.Copy(t, dir, "mish/00000002")
	config(`config { name: "other" base_path: "` + mish.Model + `" }`)
	served.Await(t, server.Log, answers("/v1/models/mish/versions/2:predict"))
	served.Await(t, server.Log, answers("/v1/models/other:predict"))
	config(`config { name: "cut sh`)
	server.Log.Await(t, "the last good config stays in force")
	require.True(t, answers("/v1/models/other:predict")())

	for _, once := range []string{"loopback only", "--rest_api_num_threads", "batch_timeout_micros"} {
		require.Equal(t, 1, strings.Count(server.Log.String(), once), server.Log)
	}
	require.Contains(t, server.Log.String(), "address="+server.GRPC, "which is on loopback")
}

func TestMistakesStopTheStartAndAreNamed(t *testing.T) {
	model, dir := harness.Load(t, "mish").Model, t.TempDir()
	file := func(text string) string { return harness.Write(t, text, t.TempDir(), "file") }
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	harness.Write(t, "", dir, "keras/model.keras")
	harness.Write(t, "", dir, "broken/1/saved_model.pb")
	for want, args := range map[string][]string{
		"give MODEL":                             {},
		"write a flag's value after =":           {"--model_base_path=" + model, "--enable_batching", "true"},
		"gs:// paths are not supported":          {"--model_base_path=gs://bucket/model"},
		"no such file":                           {dir + "/absent"},
		"is in a Keras format":                   {dir + "/keras"},
		"saved_model.pb":                         {dir + "/broken", "--file_system_poll_wait_seconds=0"},
		"Nobody>Mish":                            {harness.Load(t, "mish").WithOps(t, "Addons>Mish", "Nobody>Mish")},
		"has no graph with the tags {gpu,serve}": {model, "--saved_model_tags=serve,gpu"},
		"address already in use":                 {model, fmt.Sprint("--port=", taken.Addr().(*net.TCPAddr).Port)},
		"--host is empty":                        {model, "--host="},
		"--platform_config_file is not":          {model, "--platform_config_file=x"},
		"--use_alts_credentials is not":          {model, "--use_alts_credentials"},
		"needs --enable_batching":                {model, "--batching_parameters_file=x"},
		"unknown field: max_batch":               {model, "--enable_batching", "--batching_parameters_file=" + file("max_batch { value: 1 }")},
		"but not both":                           {model, "--tensorflow_session_parallelism=1", "--tensorflow_intra_op_parallelism=1"},
		"not their paths":                        {model, "--ssl_config_file=" + file(`server_key: "server.key" server_cert: "server.crt"`)},
		"is no SSLConfig":                        {model, "--ssl_config_file=" + file(`server_key { "SECRET" } "SECRET"`)},
		"has no model_config_list":               {"--model_config_file=" + file("# nothing yet")},
	} {
		_, ports := served.Ports(t)
		result := harness.Command(t, nil, append(append([]string{"serve"}, ports...), args...)...)
		require.NotZero(t, result.Code, result)
		require.Contains(t, strings.ReplaceAll(result.Stderr, "\u00a0", " "), want)
		require.NotContains(t, result.Stderr, "SECRET")
		require.NotContains(t, result.Stderr, "opbridge: listening")
	}
}

func TestItWaitsForAFirstVersion(t *testing.T) {
	dir := t.TempDir()
	harness.Write(t, "", dir, "README")
	server := served.Command(t, "--model_base_path="+dir, "--model_name=m", "--json")
	server.Expect(t, 503, "/readyz", "")
	require.Contains(t, server.Expect(t, 404, "/v1/models/m:predict", row), "no numbered version")
	harness.Load(t, "mish").Copy(t, dir, "1")
	served.Await(t, server.Log, func() bool { status, _, _ := server.Send("/readyz", ""); return status == 200 })
	server.Expect(t, 200, "/v1/models/m:predict", row)
	require.Contains(t, server.Expect(t, 200, "/monitoring/prometheus/metrics", ""), "process_resident_memory_bytes")
	require.Contains(t, server.Log.String(), `"model":"m","version":1`)
}

func TestSIGTERMFinishesTheRequestsInFlight(t *testing.T) {
	server := served.Command(t, callsModel(t), "--model_name=calls")
	watch, err := healthpb.NewHealthClient(server.Conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)
	message := string(harness.Marshal(t, served.Text(t, &servingpb.PredictRequest{}, floats(oneFloat))))
	call := beginGRPC(t, server, prefix(len(message)))
	conn := begin(t, server, len(small), "")
	served.Await(t, "both requests", func() bool {
		for lines := bufio.NewScanner(strings.NewReader(server.Expect(t, 200, "/monitoring/prometheus/metrics", ""))); lines.Scan(); {
			var held float64
			if _, err := fmt.Sscanf(lines.Text(), "opbridge_in_flight_bytes %g", &held); err == nil {
				return held > 64<<10
			}
		}
		return false
	})

	require.NoError(t, server.Cmd.Process.Signal(syscall.SIGTERM))
	next, err := watch.Recv()
	require.NoError(t, err)
	require.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, next.GetStatus())
	served.Await(t, "the port's closing", func() bool { _, _, err := server.Send("/healthz", ""); return err != nil })
	_, err = io.WriteString(conn, small)
	require.NoError(t, err)
	requireReply(t, conn, 200, `{"outputs":2.0}`)
	_, err = io.WriteString(call, message)
	require.NoError(t, errors.Join(err, call.Close()))
	requireGRPCReply(t, call, codes.OK, "")
	require.NoError(t, <-server.Ended, server.Log)
}

func TestSIGTERMBreaksNoBusyConnection(t *testing.T) {
	server := served.Command(t, callsModel(t), "--model_name=calls")
	var clients sync.WaitGroup
	for range 8 {
		conn := begin(t, server, len(small), small)
		requireReply(t, conn, 200, "2.0")
		clients.Go(func() {
			for closing := false; !closing; {
				fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", callsURL, len(small), small)
				response, err := http.ReadResponse(bufio.NewReader(conn), nil)
				if !assert.NoError(t, err) {
					return
				}
				closing = !assert.NoError(t, response.Body.Close()) || !assert.Equal(t, 200, response.StatusCode) || response.Close
			}
		})
	}
	require.NoError(t, server.Cmd.Process.Signal(syscall.SIGTERM))
	clients.Wait()
	require.NoError(t, <-server.Ended, server.Log)
}

// certificate returns one for loopback that signs itself, and it and its key in PEM.
func certificate(t *testing.T) (pair tls.Certificate, cert, key []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	cert, key = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	pair, err = tls.X509KeyPair(cert, key)
	require.NoError(t, errors.Join(certErr, keyErr, err))
	return pair, cert, key
}

func TestSSLChecksClients(t *testing.T) {
	_, cert, key := certificate(t)
	client, authority, _ := certificate(t)
	stranger, _, _ := certificate(t)
	config := fmt.Sprintf("server_key: %q\nserver_cert: %q\ncustom_ca: %q\nclient_verify: true", key, cert, authority)
	server := served.Command(t, callsModel(t), "--model_name=calls", "--ssl_config_file="+harness.Write(t, config, t.TempDir(), "ssl"))
	_, err := predict(t, server, floats(oneFloat))
	require.Equal(t, codes.Unavailable, status.Code(err), "with no TLS")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	for want, pairs := range map[codes.Code][][]tls.Certificate{codes.OK: {{client}}, codes.Unavailable: {nil, {stranger}}} {
		for _, own := range pairs {
			server.Conn = served.Dial(t, server.GRPC, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: own})))
			_, err := predict(t, server, floats(oneFloat))
			require.Equal(t, want, status.Code(err), err)
		}
	}
}

func TestASocketAndConnectionsOfALimitedAge(t *testing.T) {
	dir, err := os.MkdirTemp("", "socket") // a socket's path must be short
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir + "/grpc"})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	require.NoError(t, stale.Close())

	server := served.Command(t, callsModel(t), "--model_name=calls", "--grpc_socket_path="+dir+"/grpc", "--grpc_channel_arguments=grpc.max_connection_age_ms=50")
	var dials atomic.Int64
	server.Conn = served.Dial(t, "passthrough:///socket", grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		dials.Add(1)
		return net.Dial("unix", dir+"/grpc")
	}))
	served.Await(t, "three connections", func() bool {
		_, err := predict(t, server, floats(oneFloat))
		require.NoError(t, err)
		return dials.Load() >= 3
	})
	requireAnswerAfterGoAway(t, server)
}

// requireAnswerAfterGoAway makes a call that crosses the server's request to leave an old connection.
func requireAnswerAfterGoAway(t *testing.T, server *served.Server) {
	conn, err := net.Dial("tcp", server.GRPC)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	require.NoError(t, errors.Join(err, framer.WriteSettings()))
	next := func(kind http2.FrameType) http2.Frame {
		for {
			frame, err := framer.ReadFrame()
			require.NoError(t, err)
			if frame.Header().Type == kind {
				return frame
			}
		}
	}
	require.EqualValues(t, math.MaxInt32, next(http2.FrameGoAway).(*http2.GoAwayFrame).LastStreamID)

	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, field := range [][2]string{
		{":method", "POST"}, {":scheme", "http"}, {":path", "/tensorflow.serving.PredictionService/Predict"}, {"content-type", "application/grpc"},
	} {
		require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	message := harness.Marshal(t, served.Text(t, &servingpb.PredictRequest{}, floats(oneFloat)))
	require.NoError(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true}))
	require.NoError(t, framer.WriteData(1, true, append([]byte(prefix(len(message))), message...)))
	response := &servingpb.PredictResponse{}
	require.NoError(t, proto.Unmarshal(next(http2.FrameData).(*http2.DataFrame).Data()[5:], response))
	require.Equal(t, []float32{2}, response.GetOutputs()["y"].GetFloatVal())
}
