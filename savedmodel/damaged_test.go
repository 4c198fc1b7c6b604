package savedmodel

import (
	"flag"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// nodesOf returns the nodes that compute, leaving out most of those that save and restore.
func nodesOf(model *tfpb.SavedModel) []*tfpb.NodeDef {
	graph := model.GetMetaGraphs()[0].GetGraphDef()
	nodes := slices.Clone(graph.GetNode())
	for _, function := range graph.GetLibrary().GetFunction() {
		nodes = append(nodes, function.GetNodeDef()...)
	}
	return slices.DeleteFunc(nodes, func(node *tfpb.NodeDef) bool {
		return slices.Contains([]string{"VarHandleOp", "AssignVariableOp", "DisableCopyOnRead"}, node.GetOp())
	})
}

// damage changes one thing about a node, mostly by giving it a part of another.
func damage(t *rapid.T, nodes []*tfpb.NodeDef) {
	pick := func(count int) int {
		return int(rapid.Uint64().Draw(t, "choice") * 0x9e3779b97f4a7c15 >> 32 % uint64(count))
	}
	node, other := nodes[pick(len(nodes))], nodes[pick(len(nodes))]
	anyAttr := func(node *tfpb.NodeDef) string {
		names := append(slices.Sorted(maps.Keys(node.GetAttr())), "value")
		return names[pick(len(names))]
	}
	switch pick(8) {
	case 0:
		node.Op = other.GetOp()
	case 1:
		node.Name = other.GetName()
	case 2:
		node.Input = node.GetInput()[:pick(len(node.GetInput())+1)]
	case 3:
		node.Input = slices.Concat(other.GetInput(), node.GetInput())[:len(node.GetInput())]
	case 4: // a cycle
		node.Input = append([]string{node.GetName() + []string{"", ":z:0", ":output:0", ":y:7"}[pick(4)]}, node.GetInput()[min(1, len(node.GetInput())):]...)
	case 5:
		delete(node.Attr, anyAttr(node))
	case 6:
		if node.Attr != nil {
			node.Attr[anyAttr(node)] = proto.CloneOf(other.GetAttr()[anyAttr(other)])
		}
	case 7:
		if value := node.GetAttr()["value"].GetTensor(); value != nil {
			value.TensorShape = &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: []int64{-1, 0, 3, 1 << 40}[pick(4)]}}}
		}
	}
}

// No graph, however damaged, may crash a service. Each call gives a model that opens, or an error.
func TestADamagedGraphIsRewrittenOrRefused(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20151109"))
	// Nothing here changes a model while it is read, so skip the wait for its files to settle: there are hundreds of
	// reads.
	defer func(usual time.Duration) { snapshot.Settle = usual }(snapshot.Settle)
	snapshot.Settle = 0
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("OPBRIDGE_LIBRARY_PATH", filepath.Dir(os.Getenv("OPBRIDGE_TEST_LIBRARY")))
	names := []string{"control_flow", "jit_compile", "sentence_piece", "fusion", "transformer", "bert_tokenizer"}
	if testing.Short() {
		names = names[:4]
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			source, out, whole := t.TempDir(), t.TempDir(), &tfpb.SavedModel{}
			require.NoError(t, os.CopyFS(source, os.DirFS(fixtures+name+"/model")))
			content, err := os.ReadFile(source + "/saved_model.pb")
			require.NoError(t, err)
			require.NoError(t, proto.Unmarshal(content, whole))
			rapid.Check(t, func(t *rapid.T) {
				model := proto.CloneOf(whole)
				nodes := nodesOf(model)
				for range 1 + rapid.IntRange(0, len(nodes)/20).Draw(t, "faults") {
					damage(t, nodes)
				}
				content, err := proto.Marshal(model)
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(source+"/saved_model.pb", content, 0o644))

				dir := out
				switch rapid.IntRange(0, 2).Draw(t, "call") {
				case 0:
					_, err = Convert(t.Context(), source, out, Overwrite(), KeepOtherOps())
				case 1:
					_, err = Optimize(t.Context(), source, out, Overwrite())
				case 2:
					var prepared *Model
					prepared, err = Prepare(t.Context(), source, WithOptimization(), loader.WithLogger(slog.New(slog.DiscardHandler)))
					defer prepared.Close()
					if err == nil {
						dir = prepared.Dir
					}
				}
				if err == nil {
					_, err = Open(dir)
					require.NoError(t, err)
				}
			})
		})
	}
}
