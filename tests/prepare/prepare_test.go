// Package prepare tests the verdict on a model, and the rewrites that make one run.
package prepare

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// This process has our native kernels. A test that loads another library, or uses the fallback, needs another.
func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }

func TestPrepareNamesEveryMissingOp(t *testing.T) {
	harness.Fresh(t, func() {
		// These ops are only in the bodies of a loop and a branch, where TensorFlow's loader misses them.
		dir := harness.Load(t, "control_flow").WithOps(t, "Addons>Gelu", "TFText>NextYear", "Addons>Mish", "TeamOp")
		logged := harness.CaptureLog(t)
		model, err := savedmodel.Prepare(t.Context(), dir)
		require.ErrorIs(t, err, abi.MissingOp)
		version := model.Report.Runtime.Version
		require.ErrorContains(t, err, fmt.Sprintf("needs TFText>NextYear from tensorflow-text==%d.%d.*", version.Major, version.Minor))
		require.ErrorContains(t, err, "needs TeamOp")
		require.Equal(t, []string{"TFText>NextYear", "TeamOp"}, model.Report.Missing)
		require.Len(t, model.Problems, 2)
		require.Empty(t, model.Report.Ops, "nothing of ours is needed")
		require.Empty(t, logged())
	})
}

func TestPrepareLoadsOnlyWhatTheModelUses(t *testing.T) {
	for _, source := range []string{"given", "installed"} {
		t.Run(source, func(t *testing.T) {
			harness.Fresh(t, func() {
				packages, err := cache.Dir(cache.Packages, tf.Version())
				require.NoError(t, err)
				dir, opts := filepath.Join(packages, "team"), []loader.Option{harness.WithOurs(t)}
				if source == "given" {
					dir = t.TempDir()
					opts = append(opts, loader.WithLibraries(dir))
				} else {
					harness.Write(t, "", dir, "broken.so")
				}
				used := harness.OpLibrary(t, dir+"/used.so")
				harness.OpLibrary(t, dir+"/unused.so", harness.Define("OP", "Unused"))

				path := harness.Load(t, "mish").WithOps(t, "Addons>Mish", "TeamOp")
				model, err := savedmodel.Prepare(t.Context(), path, append(opts, loader.WithMode(loader.Native))...)
				require.NoError(t, err)
				require.Equal(t, []loader.Library{{Path: used, Ops: []string{"TeamOp"}}}, model.Report.Libraries)
				require.Empty(t, model.Report.Warnings)
				require.NotContains(t, string(harness.Read(t, "/proc/self/maps")), "unused.so")
				_, err = tf.LoadSavedModel(model.Dir, model.Tags, nil)
				require.NoError(t, err)
			})
		})
	}
}

func TestAModelFromANewerTensorFlow(t *testing.T) {
	fixture := harness.Load(t, "newer_tf")
	if version, _ := abi.ParseVersion(tf.Version()); version.Compare(abi.Version{Major: 2, Minor: 13}) >= 0 {
		require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, fixture.Model)))
	} else {
		result := harness.Command(t, nil, "inspect", fixture.Model)
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, "this model needs a newer TF")
		require.Contains(t, result.Stderr, "DisableCopyOnRead")
	}

	future := harness.Load(t, "mish").Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		meta.MetaInfoDef.TensorflowVersion = "9.0.0"
		meta.GraphDef.Node = append(meta.GraphDef.Node, &tfpb.NodeDef{Name: "new", Op: "FromTheFuture"})
	})
	require.Contains(t, harness.Command(t, nil, "inspect", future).Stderr, "this model needs a newer TF: it was saved by 9.0.0")
}
