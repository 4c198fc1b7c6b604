package families

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestAForestRunsAfterPrepareInBothModes(t *testing.T) {
	for mode, want := range map[loader.Mode]loader.Provider{loader.Native: loader.ProviderNative, loader.Fallback: loader.ProviderFallback} {
		t.Run(string(mode), func(t *testing.T) {
			harness.Fresh(t, func() {
				// TensorFlow Decision Forests' graph finds its folder by cutting "done" out of an asset's path, wherever that occurs.
				t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "done"))
				fixture, err := fixtures.Read(harness.Root(t, "tests/fixtures/forest"))
				require.NoError(t, err)
				for _, start := range []string{"first", "from the cache"} {
					model := harness.MustPrepare(t, fixture.Model, loader.WithMode(mode))
					require.Empty(t, harness.Codes(model.Report), start)
					require.Equal(t, want, harness.Provider(t, model.Report, forest.Forest))
					_, err = fixture.CheckOnce(model.Dir)
					require.NoError(t, err, start)
				}
				served := harness.Load(t, "forest")
				require.NoError(t, served.Call(t.Context(), harness.Serve(t, served.Model, &inference.Options{Loader: []loader.Option{loader.WithMode(mode), harness.WithOurs(t)}})))
			})
		})
	}
}

func TestAForestCanBeConvertedAndOptimised(t *testing.T) {
	fixture, dir := harness.Load(t, "forest"), filepath.Join(t.TempDir(), "done")
	converted, optimized := filepath.Join(dir, "converted"), filepath.Join(dir, "optimized")
	_, err := savedmodel.Convert(t.Context(), fixture.Model, converted)
	require.NoError(t, err)
	_, err = savedmodel.Optimize(t.Context(), fixture.Model, optimized)
	require.NoError(t, err)
	require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, converted)))
	require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, optimized)))
	require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, fixture.Model, savedmodel.WithOptimization())))

	for op := range harness.RunnableOps(t, converted) {
		require.NotRegexp(t, "SimpleML|Opbridge", op)
	}
	file := filepath.Join(converted, "assets", forest.FileName("", false))
	require.NoError(t, os.Truncate(file, 400))
	model, err := inference.Load(t.Context(), converted, nil)
	if err == nil {
		defer model.Close()
		err = fixture.Call(t.Context(), model)
	}
	require.ErrorContains(t, err, "is cut short: copy the whole model again")
	require.NoError(t, os.Remove(file))
	_, err = savedmodel.Prepare(t.Context(), converted)
	require.ErrorContains(t, err, "lacks its asset "+filepath.Base(file))
}

func TestAForestThatCannotRunIsRefusedAtStartUp(t *testing.T) {
	fixture := harness.Load(t, "forest")
	for _, test := range []struct {
		file          string
		change        func([]byte) []byte
		code          abi.Code
		cause, remedy string
	}{
		{"nodes-00000-of-00001", func(file []byte) []byte { return file[:len(file)/2] }, abi.DamagedModel, "nodes-00000-of-00001: it is cut short", "Copy or export"},
		{"header.pb", harness.Calibrated, abi.MissingOp, "opbridge's own ops cannot run the forest assets/*: it has a postprocessor", "`opbridge install "},
	} {
		dir := fixture.Copy(t, t.TempDir(), "model")
		harness.Write(t, test.change(harness.Read(t, dir, "assets", test.file)), dir, "assets", test.file)
		_, err := savedmodel.Prepare(t.Context(), dir, harness.WithOurs(t))
		problem := abi.Find(err, test.code)
		require.NotNil(t, problem, err)
		require.Contains(t, problem.Message, test.cause)
		require.Contains(t, problem.Remedy, test.remedy)

		_, err = savedmodel.Convert(t.Context(), dir, filepath.Join(t.TempDir(), "converted"))
		require.ErrorContains(t, err, test.cause)
	}

	// A frozen graph has no assets, and reads its forest from wherever it is told.
	frozen := harness.Marshal(t, harness.ReadModel(t, fixture.Model).GetMetaGraphs()[0].GetGraphDef())
	_, err := savedmodel.Prepare(t.Context(), harness.Write(t, frozen, t.TempDir(), "frozen.pb"), harness.WithOurs(t))
	require.ErrorIs(t, err, abi.MissingOp)
	require.ErrorContains(t, err, "it is not among the model's assets")
}
