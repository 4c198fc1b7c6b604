package prepare

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	_ "github.com/opbridge-go/opbridge/internal/op/addons"
)

func FuzzSurvey(f *testing.F) {
	for _, name := range []string{"mish", "jit_compile", "asset_table"} {
		content, err := os.ReadFile("../../tests/fixtures/" + name + "/model/saved_model.pb")
		require.NoError(f, err)
		f.Add(content, false)
	}
	const small = `node { name: "a" op: "Call" } node { name: "b" op: "Addons>Mish" }
		library { function { signature { name: "Call" } node_def { name: "c" op: "Addons>Mish" } node_def { name: "d" op: "Tanh" } } }`
	f.Add([]byte(small), true)
	f.Add([]byte(`meta_graphs { graph_def { `+small+` } signature_def { key: "s" value { inputs { key: "x" } } } }`), true)
	f.Fuzz(func(t *testing.T, content []byte, text bool) {
		file, err := modelfile.Parse(content, text, false)
		if err != nil {
			return
		}
		for _, meta := range file.Model.GetMetaGraphs() {
			surveyed := survey(graph.New(meta), file.Frozen).Survey
			for _, use := range surveyed.Uses {
				require.Positive(t, surveyed.Ops[use.Op()])
			}
		}
	})
}
