// Package serve tests TensorFlow Serving's protocol and `opbridge serve`. tests/versions
// has the rollouts, and tests/wheels has Python's own client.
package serve

import (
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }

func callsModel(t testing.TB) string     { return harness.Root(t, "tests/calls/testdata/model") }
func estimatorModel(t testing.TB) string { return harness.Root(t, "tests/examples/testdata/estimator") }

// open returns the models calls, estimator, and mish, which has the versions 7 and 123.
func open(t *testing.T) *serving.Set {
	mish, dir := harness.Load(t, "mish"), t.TempDir()
	require.NoError(t, errors.Join(os.Symlink(mish.Model, dir+"/7"), os.Symlink(mish.Model, dir+"/00000123")))
	models, err := serving.Open(t.Context(), &serving.Options{Poll: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)},
		serving.Model{Name: "calls", Path: callsModel(t)}, serving.Model{Name: "estimator", Path: estimatorModel(t)},
		serving.Model{Name: "mish", Path: dir, Labels: map[string]int64{"old one": 7}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, models.Close()) })
	require.True(t, models.Ready())
	return models
}

func mount(t *testing.T, opts tfserving.Options) *served.Server {
	server, _ := served.Mount(t, open(t), opts)
	return server
}

func predict(t testing.TB, server *served.Server, request string, opts ...grpc.CallOption) (*servingpb.PredictResponse, error) {
	response := &servingpb.PredictResponse{}
	return response, server.Call(t.Context(), "Predict", served.Text(t, &servingpb.PredictRequest{}, request), response, opts...)
}

// floats returns a request for the signature that gives its vector back.
func floats(tensor string) string {
	return `model_spec {name: "calls" signature_name: "floats"} inputs {key: "x" value {dtype: DT_FLOAT ` + tensor + `}}`
}

const oneFloat = `tensor_shape {dim {size: 1}} float_val: 2`

func requireCode(t testing.TB, err error, code codes.Code, words string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), err)
	require.Contains(t, status.Convert(err).Message(), words)
}
