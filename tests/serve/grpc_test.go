package serve

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

func requireMessage[M proto.Message](t *testing.T, want string, got M) {
	t.Helper()
	require.True(t, proto.Equal(served.Text(t, got.ProtoReflect().New().Interface(), want), got), got)
}

func TestGRPCPredicts(t *testing.T) {
	server := mount(t, tfserving.Options{})
	for _, opts := range [][]grpc.CallOption{nil, {grpc.UseCompressor(gzip.Name)}} {
		response, err := predict(t, server, `model_spec {name: "calls"}
			inputs {key: "x" value {dtype: DT_FLOAT tensor_shape {dim {size: 3}} float_val: [1, 2]}}`, opts...)
		require.NoError(t, err)
		requireMessage(t, `model_spec {name: "calls" version {value: 1} signature_name: "serving_default"}
			outputs {key: "y" value {dtype: DT_FLOAT tensor_shape {dim {size: 3}} float_val: [2, 4, 4]}}`, response)
	}
	const words = `inputs {key: "text" value {dtype: DT_STRING tensor_shape {dim {size: 1}} string_val: "a b"}}`
	response, err := predict(t, server, `model_spec {name: "calls" signature_name: "text"} output_filter: "text_bytes" `+words)
	require.NoError(t, err)
	require.Len(t, response.GetOutputs(), 1)
	requireMessage(t, `dtype: DT_STRING tensor_shape {dim {size: 1}} string_val: "a b"`, response.GetOutputs()["text_bytes"])

	const row = `inputs {key: "x" value {dtype: DT_FLOAT tensor_shape {dim {size: 1} dim {size: 3}}}}`
	for choice, version := range map[string]int64{``: 123, `version {value: 7}`: 7, `version_label: "old one"`: 7} {
		response, err := predict(t, server, `model_spec {name: "mish" `+choice+`}`+row)
		require.NoError(t, err)
		require.Equal(t, version, response.GetModelSpec().GetVersion().GetValue())
	}
	long := strings.Repeat("é", 100000)
	for _, test := range []struct {
		request string
		code    codes.Code
		words   string
	}{
		{row, codes.InvalidArgument, "names no model"},
		{`model_spec {name: "` + long + `"}`, codes.NotFound, "not found"},
		{`model_spec {name: "mish" version {}}` + row, codes.NotFound, "version 0"},
		{`model_spec {name: "mish" version {value: -1}}` + row, codes.NotFound, "negative"},
		{`model_spec {name: "mish" version_label: "new"}` + row, codes.InvalidArgument, "its labels are"},
		{`model_spec {name: "mish" signature_name: "other"}` + row, codes.FailedPrecondition, "serving_default"},
		{`model_spec {name: "mish"}`, codes.InvalidArgument, `input "x": it is missing`},
		{`model_spec {name: "mish"} inputs {key: "` + long + `"}`, codes.InvalidArgument, "input  x: float32[?, 3]"},
		{`model_spec {name: "mish"} inputs {key: "x" value {dtype: DT_DOUBLE}}`, codes.InvalidArgument, "float64, not float32"},
		{`model_spec {name: "mish"} output_filter: "z"` + row, codes.InvalidArgument, `no output "z"`},
		{`model_spec {name: "mish"} output_filter: ["y", "y"]` + row, codes.InvalidArgument, "twice"},
		{`model_spec {name: "calls" signature_name: "split"}` + words, codes.Unimplemented, "use REST"},
		{`model_spec {name: "calls" signature_name: "ragged"}` + row, codes.Unimplemented, "use REST"},
	} {
		_, err := predict(t, server, test.request)
		requireCode(t, err, test.code, test.words)
	}
	requireCode(t, server.Call(t.Context(), "Predict", wrapperspb.Bytes([]byte{255}), response), codes.InvalidArgument, "cannot read the request")
	requireCode(t, server.Call(t.Context(), "PredictStreamed", response, response), codes.Unimplemented, "PredictStreamed")
}

func TestADeadlineStopsALoop(t *testing.T) {
	models := shared(t)
	server, _ := served.Mount(t, models, tfserving.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	request := served.Text(t, &servingpb.PredictRequest{}, `model_spec {name: "calls" signature_name: "count"}
		inputs {key: "limit" value {dtype: DT_INT64 int64_val: 9000000000000000000}}`)
	require.Equal(t, codes.DeadlineExceeded, status.Code(server.Call(ctx, "Predict", request, &servingpb.PredictResponse{})))
	lease, err := models.Acquire(serving.Ref{Name: "calls"})
	require.NoError(t, err)
	defer lease.Release()
	served.Await(t, "the loop's end", func() bool { return lease.Model.Stats().Running == 0 })
}

// ageThree is an Example.
const ageThree = `"\n\x11\n\x0f\n\x03age\x12\x08\x12\x06\n\x04\x00\x00\x40\x40"`

func TestGRPCOnExamples(t *testing.T) {
	server := mount(t, tfserving.Options{TensorContent: true})
	response, err := predict(t, server, floats(oneFloat))
	require.NoError(t, err)
	require.Equal(t, "\x00\x00\x00\x40", string(response.GetOutputs()["y"].GetTensorContent()))

	task := func(spec, method string) string {
		return `tasks {model_spec {name: "estimator" ` + spec + `} method_name: "tensorflow/serving/` + method + `"}`
	}
	const input = `input {example_list_with_context {context: ` + ageThree + ` examples: ""}}`
	both := task(``, "classify") + task(`signature_name: "regression"`, "regress")
	results := &servingpb.MultiInferenceResponse{}
	infer := func(request string) error {
		return server.Call(t.Context(), "MultiInference", served.Text(t, &servingpb.MultiInferenceRequest{}, request), results)
	}
	require.NoError(t, infer(both+input))
	requireMessage(t, `
		results {model_spec {name: "estimator" version {value: 1} signature_name: "serving_default"}
			classification_result {classifications {classes {label: "" score: 6} classes {score: -6}}}}
		results {model_spec {name: "estimator" version {value: 1} signature_name: "regression"} regression_result {regressions {value: 6}}}`, results)
	requireCode(t, infer(input), codes.InvalidArgument, "no tasks")
	requireCode(t, infer(both), codes.InvalidArgument, "no examples")
	requireCode(t, infer(both+both+input), codes.InvalidArgument, "two tasks")
	requireCode(t, infer(both+task(`version {value: 2}`, "regress")+input), codes.InvalidArgument, "different models or versions")
	requireCode(t, infer(task(``, "predict")+input), codes.Unimplemented, "method_name")
	requireCode(t, infer(both+`input {example_list {examples: "\377"}}`), codes.InvalidArgument, "the model failed")
}

func TestReloadingTakesAnOption(t *testing.T) {
	config := func(path string) *servingpb.ReloadConfigRequest {
		return served.Text(t, &servingpb.ReloadConfigRequest{}, `config {model_config_list {config {name: "new" base_path: "`+path+`"}}}`)
	}
	models, good := open(t), config(harness.Load(t, "mish").Model)
	closed, _ := served.Mount(t, models, tfserving.Options{})
	requireCode(t, closed.Call(t.Context(), "HandleReloadConfigRequest", good, &servingpb.ReloadConfigResponse{}), codes.PermissionDenied, "--allow_reload_config")

	server, _ := served.Mount(t, models, tfserving.Options{AllowReload: true})
	reload := func(request *servingpb.ReloadConfigRequest) error {
		return server.Call(t.Context(), "HandleReloadConfigRequest", request, &servingpb.ReloadConfigResponse{})
	}
	requireCode(t, reload(config("s3://bucket/m")), codes.InvalidArgument, "s3://")
	requireCode(t, reload(&servingpb.ReloadConfigRequest{}), codes.InvalidArgument, "no model_config_list")
	require.Equal(t, []string{"calls", "estimator", "mish"}, models.Names())
	requireCode(t, reload(config(t.TempDir())), codes.FailedPrecondition, "no numbered version")
	require.NoError(t, reload(good))
	require.Equal(t, []string{"new"}, models.Names())
	requireCode(t, reload(config(t.TempDir()+"/slip")), codes.FailedPrecondition, "no such file")
	require.Contains(t, server.Expect(t, 200, "/v1/models/new", ""), "no such file")
	junk := t.TempDir()
	harness.Write(t, "junk", junk, "2/saved_model.pb")
	requireCode(t, reload(config(junk)), codes.FailedPrecondition, "2/saved_model.pb")
	good.GetConfig().GetModelConfigList().GetConfig()[0].VersionLabels = map[string]int64{"stable": 9}
	requireCode(t, reload(good), codes.FailedPrecondition, "version 9")
	server.Expect(t, 200, "/v1/models/new:predict", `{"instances": [[1, 2, 3]]}`)
}

func TestHealthFollowsTheModelsAndTheDrain(t *testing.T) {
	dir := t.TempDir()
	models, err := serving.Open(t.Context(), &serving.Options{Poll: 10 * time.Millisecond, Logger: (&served.Log{}).Logger()}, serving.Model{Name: "m", Path: dir})
	require.NoError(t, err)
	defer models.Close()
	server, protocol := served.Mount(t, models, tfserving.Options{ClientTimeout: 200 * time.Millisecond})
	client := healthpb.NewHealthClient(server.Conn)
	watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	becomes := func(want healthpb.HealthCheckResponse_ServingStatus, ready int) {
		next, err := watch.Recv()
		require.NoError(t, err)
		require.Equal(t, want, next.GetStatus())
		now, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "tensorflow.serving.PredictionService"})
		require.NoError(t, err)
		require.Equal(t, want, now.GetStatus())
		server.Expect(t, ready, "/readyz", "")
		server.Expect(t, 200, "/healthz", "")
	}
	becomes(healthpb.HealthCheckResponse_NOT_SERVING, 503)
	harness.Write(t, "", dir, "1/variables/variables.index")
	served.Await(t, "the status", func() bool {
		_, text, _ := server.Send("/v1/models/m", "")
		return strings.Contains(text, `"state": "END"`) && strings.Contains(text, `"error_code": "DATA_LOSS"`) && strings.Contains(text, "Finish copying it")
	})
	harness.Load(t, "mish").Copy(t, dir, "2")
	becomes(healthpb.HealthCheckResponse_SERVING, 200)
	protocol.Drain()
	becomes(healthpb.HealthCheckResponse_NOT_SERVING, 503)
	_, err = watch.Recv()
	requireCode(t, err, codes.Unavailable, "stopping")
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "other"})
	requireCode(t, err, codes.NotFound, "no such service")
}

func TestInAServicesOwnGRPCServerItsInterceptorsAndOurLimitsApply(t *testing.T) {
	own := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if info.FullMethod != "/tensorflow.serving.PredictionService/Predict" {
			return nil, status.Error(codes.Unauthenticated, "intercepted")
		}
		return next(ctx, request)
	}))
	tfserving.New(shared(t), &tfserving.Options{MaxRequestBytes: 1000}).RegisterGRPC(own)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = own.Serve(listener) }()
	defer own.Stop()
	server := &served.Server{Conn: served.Dial(t, listener.Addr().String())}

	response, err := predict(t, server, floats(oneFloat))
	require.NoError(t, err)
	require.Equal(t, []float32{2}, response.GetOutputs()["y"].GetFloatVal())
	requireCode(t, server.Call(t.Context(), "GetModelStatus", response, response), codes.Unauthenticated, "intercepted")
	_, err = predict(t, server, floats(`tensor_content: "`+strings.Repeat("a", 1000)+`"`))
	requireCode(t, err, codes.ResourceExhausted, "over 1000 bytes")
}
