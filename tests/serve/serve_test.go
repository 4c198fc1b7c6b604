// Package serve tests TensorFlow Serving's protocol and `opbridge serve`. tests/versions
// has the rollouts, and tests/wheels has Python's own client.
package serve

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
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

// openIn returns the models calls, estimator, and mish, whose versions 7 and 123 it links into a folder.
func openIn(t *testing.T, dir string) *serving.Set {
	mish := harness.Load(t, "mish")
	require.NoError(t, errors.Join(os.Symlink(mish.Model, dir+"/7"), os.Symlink(mish.Model, dir+"/00000123")))
	models, err := serving.Open(context.Background(), &serving.Options{Poll: time.Second, Logger: slog.New(slog.DiscardHandler)},
		serving.Model{Name: "calls", Path: callsModel(t)}, serving.Model{Name: "estimator", Path: estimatorModel(t)},
		serving.Model{Name: "mish", Path: dir, Labels: map[string]int64{"old one": 7}})
	require.NoError(t, err)
	require.True(t, models.Ready())
	return models
}

// open returns those models for one test, which may configure them or count their calls.
func open(t *testing.T) *serving.Set {
	models := openIn(t, t.TempDir())
	t.Cleanup(func() { require.NoError(t, models.Close()) })
	return models
}

var sharedModels *serving.Set

// shared returns those models for all the tests that only call them. None of these is parallel.
func shared(t *testing.T) *serving.Set {
	if sharedModels == nil {
		dir := filepath.Join(harness.Env(t, "XDG_CACHE_HOME"), "versions") // TestMain removes it
		require.NoError(t, os.Mkdir(dir, 0o755))
		sharedModels = openIn(t, dir)
	}
	return sharedModels
}

func mount(t *testing.T, opts tfserving.Options) *served.Server {
	server, _ := served.Mount(t, shared(t), opts)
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
