//go:build slow

package prepare

import (
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestPrepareNeedsNothingOfOursForAnOpThatALibraryGives(t *testing.T) {
	harness.Fresh(t, func() {
		// With no type constraint, the library's kernel stands for all types.
		library := harness.OpLibrary(t, t.TempDir()+"/mish.so", harness.Define("OP", "Addons>Mish"), "-DANY_TYPE")
		model, err := savedmodel.Prepare(t.Context(), harness.Load(t, "mish").Model,
			loader.WithLibraries(library), loader.WithMode(loader.Native))
		require.NoError(t, err)
		require.Empty(t, model.Report.Warnings)
		require.Len(t, model.Report.Ops, 1)
		require.Equal(t, library, model.Report.Ops[0].Library)
	})
}

func TestAForksDefinitionNeverGetsOurKernel(t *testing.T) {
	const fork = serveX + "y = Addons>Mish(x) T=float32 beta=2.0;"
	for _, mode := range []loader.Mode{loader.Native, loader.Fallback} {
		t.Run(string(mode), func(t *testing.T) {
			harness.Fresh(t, func() {
				_, err := savedmodel.Prepare(t.Context(), harness.WriteModel(t, fork), loader.WithMode(mode), harness.WithOurs(t))
				require.ErrorContains(t, err, "has other inputs or attributes")

				_, err = tf.LoadLibrary(harness.OpLibrary(t, t.TempDir()+"/fork.so", harness.Define("OP", "Addons>Mish"), harness.Define("ATTR", "beta: float = 1")))
				require.NoError(t, err)
				mish, _ := harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t)).Op("Addons>Mish")
				require.Len(t, mish.Kernels, 1)
				require.Equal(t, float32(7), binding.AnswerOf(t, harness.MustPrepare(t, harness.WriteModel(t, fork)).Dir, float32(1)))
				_, err = savedmodel.Prepare(t.Context(), harness.WriteModel(t, serveX+"c = Cast(x) SrcT=float32 DstT=float64; y = Addons>Mish(c) T=float64 beta=2.0"))
				require.ErrorIs(t, err, abi.NoKernel)

				// A model that records Addons' own definition gets Addons' op.
				mishModel := harness.Load(t, "mish")
				require.NotEqual(t, mishModel.Model, harness.MustPrepare(t, mishModel.Model).Dir)
			})
		})
	}
}
