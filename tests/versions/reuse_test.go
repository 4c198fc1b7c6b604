package versions

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestASecondStartRunsNoPass(t *testing.T) {
	opts := []loader.Option{quiet, savedmodel.WithOptimization(), loader.WithLibraryPath(filepath.Dir(harness.Library(t)))}
	for name, fuses := range map[string]bool{"transformer": true, "asset_table": false} {
		home := t.TempDir()
		t.Setenv("XDG_CACHE_HOME", home)
		start := func() *savedmodel.Model {
			model, err := savedmodel.Prepare(t.Context(), harness.Load(t, name).Model, opts...)
			require.NoError(t, errors.Join(err, model.Close()))
			return model
		}
		first := start()
		require.Equal(t, fuses, first.Dir != first.SourceDir, name)
		second := start()
		require.Equal(t, []any{first.Dir, first.Report.Rewrites, first.Report.Fusion}, []any{second.Dir, second.Report.Rewrites, second.Report.Fusion})

		// What the passes found is noted with the copy. A start that ran them again would not report this.
		records, err := filepath.Glob(home + "/opbridge/models/*/.opbridge-source")
		require.NoError(t, err)
		require.Len(t, records, 1)
		var record map[string]any
		require.NoError(t, json.Unmarshal(harness.Read(t, records[0]), &record))
		record["Notes"] = []byte(`{"Unfused": [{"Kind": "witness"}]}`)
		edited, err := json.Marshal(record)
		require.NoError(t, err)
		harness.Write(t, edited, records[0])
		require.Equal(t, []loader.Unfused{{Kind: "witness"}}, start().Report.Fusion.Unfused)
	}
}

func TestNewWeightsGetANewCopy(t *testing.T) {
	k, source := kind{rewritten: true}, t.TempDir()
	for version := 1; version <= 2; version++ {
		k.write(t, version, source)
		harness.Write(t, harness.Read(t, k.write(t, 1, t.TempDir()), "saved_model.pb"), source, "saved_model.pb")
		harness.Write(t, "1", source, "assets/number.txt")
		got, err := viaInference(t.Context(), source)
		require.NoError(t, err)
		require.Equal(t, answer{1, float32(version), 1}, got)
	}
}

// Each process is a release of a service that has changed its own op. They share the model and the cache.
func TestAChangedCompositionGetsANewCopy(t *testing.T) {
	model := &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t,
		"v = VarHandleOp() dtype=float32 shape={shape{}}; graph = Team>Version(v); weight = Identity(graph) T=float32; asset = Identity(graph) T=float32;"+
			"signature serving_default() graph weight asset")}}
	source, home := filepath.Dir(harness.Write(t, harness.Marshal(t, model), t.TempDir(), "saved_model.pb")), t.TempDir()
	for version := 1; version <= 2; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			harness.Fresh(t, func() {
				require.NoError(t, ops.Register(ops.Def{
					Name: "Team>Version", Inputs: []string{"handle: resource"}, Outputs: []string{"y: float"},
					Compose: func(g *ops.Graph, _ []ops.Value) []ops.Value { return []ops.Value{g.Const(ops.Float32, version)} },
				}))
				t.Setenv("XDG_CACHE_HOME", harness.Env(t, "SHARED_CACHE"))
				got, err := viaInference(t.Context(), harness.Env(t, "SHARED_MODEL"))
				require.NoError(t, err)
				require.Equal(t, whole(version), got)
			}, func() string { return "SHARED_CACHE=" + home }, func() string { return "SHARED_MODEL=" + source })
		})
	}
}
