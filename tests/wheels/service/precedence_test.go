package service

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func tokenizers(t *testing.T, more ...string) (all []*fixtures.Case) {
	for _, name := range append(more, "bert_tokenizer", "fast_wordpiece", "sentence_piece") {
		all = append(all, read(t, harness.Root(t, "tests/fixtures", name)))
	}
	return all
}

func requireTheWheelServes(t *testing.T, fixture *fixtures.Case, opts ...loader.Option) {
	t.Helper()
	model := serve(t, fixture, opts...)
	require.Equal(t, model.SourceDir, model.Dir)
	for _, name := range fixture.Ops {
		op, _ := model.Report.Op(name)
		require.Equal(t, loader.ProviderForeign, op.Provider, name)
	}
}

func TestAProgramLoadsTheWheelItselfAfterRegisterAll(t *testing.T) {
	inService(t, "default", harness.TextPackage, func(wheel string) {
		_, err := loader.RegisterAll()
		require.NoError(t, err)
		libraries, err := filepath.Glob(wheel + "/python/*/*.so")
		require.NoError(t, err)
		for _, library := range libraries {
			_, err := tf.LoadLibrary(library)
			require.NoError(t, err)
		}
		for _, fixture := range tokenizers(t) {
			_, err := fixture.CheckOnce(fixture.Model)
			require.NoError(t, err)
			requireTheWheelServes(t, fixture)
		}
	})
}

func TestAGivenWheelWins(t *testing.T) {
	inService(t, "default", harness.TextPackage, func(wheel string) {
		for _, fixture := range tokenizers(t, "viterbi") {
			requireTheWheelServes(t, fixture, loader.WithLibraries(wheel))
		}
	})
}

func TestTheWheelServesAnOptimizedTokenizer(t *testing.T) {
	inService(t, "default", harness.TextPackage, func(wheel string) {
		fixture := tokenizers(t)[0]
		optimized, err := savedmodel.Optimize(t.Context(), fixture.Model, filepath.Join(t.TempDir(), "optimized"))
		require.NoError(t, err)
		fixture.Model = optimized.Dir
		requireTheWheelServes(t, fixture, loader.WithLibraries(wheel))
	})
}

func TestAnInstalledWheelWinsAfterOursHaveServed(t *testing.T) {
	inService(t, "default", harness.TextPackage, func(wheel string) {
		all, earlier := tokenizers(t, "viterbi"), []*tf.SavedModel{}
		for _, fixture := range all {
			model := serve(t, fixture)
			require.Empty(t, model.Report.Libraries)
			loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
			require.NoError(t, err)
			earlier = append(earlier, loaded)
		}

		packages, err := cache.Dir(cache.Packages, tf.Version())
		require.NoError(t, err)
		require.NoError(t, os.CopyFS(filepath.Join(packages, "tensorflow-text/tensorflow_text"), os.DirFS(wheel)))
		info := "tensorflow_text-" + tf.Version() + ".dist-info"
		require.NoError(t, os.CopyFS(filepath.Join(packages, "tensorflow-text", info), os.DirFS(filepath.Join(wheel, "..", info))))
		for i, fixture := range all {
			requireTheWheelServes(t, fixture)
			_, err := fixture.Check(earlier[i])
			require.NoError(t, err, "the model that was loaded before goes on working")
		}
	})
}
