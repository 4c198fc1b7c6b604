package examples

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/warmup"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// effects returns a copy of testdata/effects with only some signatures, and with a file of requests unless that is nil.
func effects(t *testing.T, requests []byte, keep ...string) string {
	dir := (&harness.Fixture{Model: "testdata/effects"}).Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		kept := map[string]*tfpb.SignatureDef{}
		for _, key := range append(keep, "total", "__saved_model_init_op") {
			kept[key] = meta.GetSignatureDef()[key]
		}
		meta.SignatureDef = kept
	})
	if requests != nil {
		harness.Write(t, requests, dir, warmup.File)
	}
	return dir
}

var adding = []string{"serving_default", "add_ints", "add_examples"}

func total(t *testing.T, model *inference.Model) float32 {
	return values[float32](must(model.Call(t.Context(), "total", nil))["total"])[0]
}

func warningOf(model *inference.Model) string {
	for _, warning := range model.Info().Report.Warnings {
		if warning.Code == abi.WarmUpFailed {
			return warning.Message
		}
	}
	return ""
}

// Each request in the file adds another power of two.
func TestLoadReplaysEachKindOfRequest(t *testing.T) {
	dir := effects(t, harness.Read(t, "testdata/requests"), adding...)
	model := harness.Serve(t, dir, nil)
	require.Empty(t, warningOf(model))
	require.Zero(t, model.Stats().Calls)
	require.EqualValues(t, 255, total(t, model))
	require.Zero(t, total(t, harness.Serve(t, dir, cold)))
	require.Contains(t, harness.Command(t, nil, "run", dir, "--signature", "total").Stdout, "float32[]\n0\n")

	// The version is the one that was opened, though the link has moved on.
	link := filepath.Join(t.TempDir(), "current")
	require.NoError(t, os.Symlink(dir, link))
	saved := must(savedmodel.Open(link))
	require.NoError(t, os.Remove(link))
	require.NoError(t, os.Symlink(effects(t, nil), link))
	model = must(inference.LoadModel(t.Context(), saved, nil))
	defer model.Close()
	require.EqualValues(t, 255, total(t, model))
}

func TestLoadReplaysForARewrittenCopy(t *testing.T) {
	// Loading gives this model its signatures, in a copy.
	dir := harness.Load(t, "no_signature").Copy(t, t.TempDir(), "model")
	harness.Write(t, harness.Read(t, "testdata/endless_requests"), dir, warmup.File)
	model := harness.Serve(t, dir, nil)
	require.NotEqual(t, model.Info().SourceDir, model.Info().Dir)
	require.Contains(t, warningOf(model), `record 1: the model has no signature "forever"`)
}

func TestABadFileIsAWarning(t *testing.T) {
	good := harness.Read(t, "testdata/requests")
	for cause, test := range map[string]struct {
		dir   string
		total float32
	}{
		"record 1: its checksum is wrong":                 {effects(t, []byte("these are no records"), adding...), 0},
		"record 7: it is cut short":                       {effects(t, good[:len(good)-1], adding...), 63},
		`record 3: the model has no signature "add_ints"`: {effects(t, good, "serving_default", "add_examples"), 251},
	} {
		var log strings.Builder
		model := harness.Serve(t, test.dir, &inference.Options{Loader: []loader.Option{loader.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))}})
		require.Contains(t, warningOf(model), cause)
		require.Contains(t, log.String(), "code=warm_up_failed")
		require.Equal(t, test.total, total(t, model))
	}
	dir := effects(t, nil)
	require.NoError(t, os.MkdirAll(filepath.Join(dir, warmup.File), 0o755))
	require.Contains(t, warningOf(harness.Serve(t, dir, nil)), "it is not a regular file")
}

func TestWarmingUpChangesNoState(t *testing.T) {
	dir := effects(t, nil, append(adding, "bump", "random")...)
	warm := harness.Serve(t, dir, nil)
	require.Zero(t, total(t, warm))
	zero := tensors{"x": must(inference.NewTensor([]float32{0}))}
	require.Equal(t, must(harness.Serve(t, dir, cold).Call(t.Context(), "random", zero)), must(warm.Call(t.Context(), "random", zero)))

	for _, name := range []string{"counter", "mutable_table"} {
		fixture := harness.Load(t, name)
		require.NoError(t, fixture.Call(t.Context(), harness.Serve(t, fixture.Model, nil)), name)
	}
}

// Its definition does not say that this op draws random numbers.
func TestWarmingUpRunsNoPrivateOp(t *testing.T) {
	harness.Fresh(t, func() {
		require.NoError(t, ops.Register(ops.Def{
			Name: "Team>Noise", Inputs: []string{"x: T"}, Outputs: []string{"y: T"}, Attrs: []string{"T: {float}"},
			Compose: func(g *ops.Graph, in []ops.Value) []ops.Value {
				return []ops.Value{g.Op("RandomUniform", g.Op("Shape", in[0]), ops.With("dtype", ops.Float32), ops.With("seed", 1))}
			},
		}))
		dir := (&harness.Fixture{Model: effects(t, nil, "pure")}).WithOps(t, "Lgamma", "Team>Noise")
		x := tensors{"x": must(inference.NewTensor([]float32{0}, 1, 1))}
		first := func(opts *inference.Options) tensors {
			model := harness.Serve(t, dir, opts)
			defer model.Close()
			return must(model.Call(t.Context(), "pure", x))
		}
		require.Equal(t, first(cold), first(nil))
	})
}

// A step that XLA ran for ever would keep Close from returning.
func TestAnEndlessLoopHoldsUpNeitherLoadNorClose(t *testing.T) {
	require.NoError(t, harness.Serve(t, effects(t, nil, "forever", "forever_compiled"), nil).Close())
}

func TestTheContextEndsAReplay(t *testing.T) {
	saved := must(savedmodel.Open(effects(t, harness.Read(t, "testdata/endless_requests"), "forever", "serving_default")))
	require.NoError(t, saved.Prepare(t.Context()))
	defer saved.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	model, err := inference.LoadModel(ctx, saved, &inference.Options{SkipPrepare: true})
	require.NoError(t, err)
	defer model.Close()
	require.Empty(t, warningOf(model))
	require.Zero(t, total(t, model), "the request after the endless one was replayed")
}

// TensorFlow can log each graph that it optimises, and each node that it runs.
func TestWarmingUpPlansEachSignatureAndRunsOnlyTheHarmless(t *testing.T) {
	const variable = "OPBRIDGE_TEST_MODEL"
	if dir := os.Getenv(variable); dir != "" {
		model := harness.Serve(t, dir, nil)
		_, _ = os.Stderr.WriteString("[loaded]")
		must(model.Call(t.Context(), "", tensors{"x": must(inference.NewTensor([]float32{1}, 1))}))
		for _, key := range []string{"read", "list"} {
			must(model.Call(t.Context(), key, tensors{"x": must(inference.NewTensor([]string{"testdata/requests"}))}))
		}
		return
	}
	env := []string{
		variable + "=" + effects(t, nil, "serving_default", "pure", "read", "list"),
		"TF_CPP_MIN_LOG_LEVEL=0", "TF_CPP_VMODULE=meta_optimizer=1,executor=1",
	}
	result := harness.Run(t, env, must(os.Executable()), "-test.run=^"+t.Name()+"$")
	require.Zero(t, result.Code, result)
	loading, calling, _ := strings.Cut(result.Stderr, "[loaded]")
	const planned = `meta_optimizer|MetaOptimizer` // releases differ
	require.Regexp(t, planned, loading)
	require.NotRegexp(t, planned, calling)
	const ran = `Process node: .* = `
	require.Regexp(t, ran+`Lgamma\[`, loading)
	for _, op := range []string{"AssignAddVariableOp", "ReadFile", "MatchingFiles"} {
		require.NotRegexp(t, ran+op, loading)
		require.Regexp(t, ran+op, calling)
	}
}
