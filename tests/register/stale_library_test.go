package register

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func staleLibrary(t *testing.T) string {
	return harness.Write(t, fromOtherSources(t), t.TempDir(), cops.LibraryName)
}

func TestAStaleLibraryIsNeverLoaded(t *testing.T) {
	for way, call := range sample("found", map[string]func(stale string, opts ...loader.Option) (*loader.Report, error){
		"found": func(stale string, opts ...loader.Option) (*loader.Report, error) {
			return loader.RegisterAll(append(opts, loader.WithLibraryPath(stale, os.Getenv("OPBRIDGE_LIBRARY_PATH")), loader.WithForce())...)
		},
		"given": func(stale string, opts ...loader.Option) (*loader.Report, error) {
			return loader.RegisterAll(append(opts, loader.WithLibraries(stale))...)
		},
		"Load": func(stale string, opts ...loader.Option) (*loader.Report, error) {
			return loader.Load(context.Background(), stale, opts...)
		},
	}) {
		t.Run(way, func(t *testing.T) {
			harness.Fresh(t, func() {
				stale, native := staleLibrary(t), loader.WithMode(loader.Native)
				_, err := call(stale, native)
				require.ErrorIs(t, err, abi.StaleLibrary)
				require.ErrorContains(t, err, "`opbridge build --out "+filepath.Dir(stale)+"`")

				report, err := call(stale)
				require.NoError(t, err)
				require.Contains(t, harness.Codes(report), abi.StaleLibrary)
				require.Equal(t, loader.ProviderFallback, harness.Provider(t, report, "Addons>Mish"))

				t.Setenv("OPBRIDGE_LIBRARY_PATH", harness.Library(t))
				report, err = call(stale, native)
				require.NoError(t, err)
				require.Equal(t, []abi.Code{abi.StaleLibrary}, harness.Codes(report))
				mish, _ := report.Op("Addons>Mish")
				require.Equal(t, harness.Library(t), mish.Library)
				require.NotContains(t, linker.MappedFiles(), stale)
				binding.RequireMishIsOurs(t)
			})
		})
	}
}

func TestAStaleLibraryThatTheProgramLoadedIsAnError(t *testing.T) {
	harness.Fresh(t, func() {
		stale := harness.Write(t, fromOtherSources(t), t.TempDir(), "renamed.so")
		_, err := tf.LoadLibrary(stale)
		require.NoError(t, err)
		for _, mode := range []loader.Mode{loader.Auto, loader.Native, loader.Fallback} {
			_, err := loader.RegisterAll(harness.WithOurs(t), loader.WithMode(mode))
			require.ErrorIs(t, err, abi.StaleLibrary, mode)
			require.ErrorContains(t, err, stale)
		}
		require.Equal(t, float32(-3), binding.AnswerOf(t, harness.MustPrepare(t, harness.WriteModel(t, graphtest.Serve+"y = Neg(x) T=float32")).Dir, float32(3)))
	})
}
