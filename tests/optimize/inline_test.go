package optimize

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// The calls include those that restore the weights and fill the tables, which have nothing but effects.
func TestInlinedModelsGiveTheSameResults(t *testing.T) {
	for _, name := range []string{"transformer", "beam_search", "control_flow", "asset_table", "jit_compile", "bert_tokenizer", "fusion"} {
		t.Run(name, func(t *testing.T) {
			fixture := harness.Load(t, name)
			inlined := fixture.Edit(t, func(model *tfpb.SavedModel) {
				g := graph.New(model.GetMetaGraphs()[0])
				require.Empty(t, g.Verify())
				require.NotZero(t, g.Main().InlineCalls())
				for _, body := range g.Reachable() {
					body.InlineCalls()
					for _, node := range body.Nodes() {
						if node.IsPlainCall() {
							_, err := node.Inline()
							require.ErrorIs(t, err, graph.ErrMustStay, node.Name())
						}
					}
				}
				g.Commit()
				require.Empty(t, graph.New(g.Meta).Verify())
			})
			require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, inlined)))
		})
	}
}
