package mend

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// FuzzDamagedModels also covers packages state and signature, which read each model after it is mended.
func FuzzDamagedModels(f *testing.F) {
	var models []*tfpb.MetaGraphDef
	for _, name := range []string{"no_signature", "keras3", "tf1_no_main_op", "counter", "mutable_table"} {
		models = append(models, readFixture(f, name))
	}
	seeds := uint64(300)
	if testing.Short() {
		seeds = 60
	}
	for seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		meta := proto.CloneOf(models[seed%uint64(len(models))])
		graphtest.Damage(meta, seed)
		before, g := proto.CloneOf(meta), graph.New(meta)
		require.Equal(t, len(Apply(g)) == 0, proto.Equal(before, meta), "it reports a change if and only if it makes one")
		state.Unset(g)
		state.Restores(g)
		state.NeedsCheckpoint(g)
		for _, key := range state.Signatures(g) {
			for _, target := range signature.Targets(g, key) {
				require.NotNil(t, g.Main().Node(target))
			}
		}
	})
}
