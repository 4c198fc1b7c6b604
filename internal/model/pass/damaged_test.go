package pass

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Optimising a damaged model may fail, but must end, and without a panic.
func TestOptimisingDamagedModels(t *testing.T) {
	t.Setenv(settingVariable, "")
	seeds := uint64(15)
	if testing.Short() {
		seeds = 3
	}
	for _, name := range []string{"control_flow", "keras3", "tf1_graph", "newest_layers", "recurrent_keras3", "keras2_convolutions"} {
		dir := filepath.Join("../../../tests/fixtures", name, "model")
		file, err := modelfile.Read(modelfile.In(dir), false)
		require.NoError(t, err)
		saved, err := checkpoint.Open(filepath.Join(dir, modelfile.Checkpoint))
		require.NoError(t, err)
		for seed := range seeds {
			meta := proto.CloneOf(file.Model.GetMetaGraphs()[0])
			graphtest.Damage(meta, seed)
			job := &Job{Fuse: true, Saved: saved, Stock: func(string) *tfpb.OpDef { return nil }}
			if _, err := job.Run(t.Context(), graph.New(meta)); err != nil {
				assert.NotContains(t, err.Error(), "panicked", "%s with seed %d", name, seed)
			}
		}
	}
}
