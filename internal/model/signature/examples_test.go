package signature

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Each edit replaces an op, an input or an attribute of one node with another node's, which can also make cycles and recursion.
func TestDamagedParsersGiveSoundFeatures(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20160216"))
	for _, name := range []string{"functions", "old_ops"} {
		file, err := modelfile.Read(modelfile.In("../../../tests/examples/testdata/"+name), true)
		require.NoError(t, err)
		rapid.Check(t, func(t *rapid.T) {
			meta := proto.CloneOf(file.Model.GetMetaGraphs()[0])
			var nodes, parsers []*tfpb.NodeDef
			for _, node := range graph.New(meta).Defs() {
				if nodes = append(nodes, node); parserOps[node.GetOp()] != nil || len(node.GetAttr()["f"].GetFunc().GetName()) > 0 {
					parsers = append(parsers, node)
				}
			}
			for range 10 {
				node, other := rapid.SampledFrom(parsers).Draw(t, "node"), rapid.SampledFrom(slices.Concat(parsers, nodes)).Draw(t, "other")
				switch rapid.IntRange(0, 3).Draw(t, "edit") {
				case 0:
					node.Op = other.GetOp()
				case 1:
					node.Input = append(node.Input[:rapid.IntRange(0, len(node.Input)).Draw(t, "kept")], other.GetInput()...)
				case 2:
					maps.Copy(node.Attr, other.GetAttr())
				default:
					node.Attr[rapid.SampledFrom(slices.Sorted(maps.Keys(node.Attr))).Draw(t, "attr")] = &tfpb.AttrValue{}
				}
			}
			for _, s := range Read(graph.New(meta), slices.Collect(maps.Keys(meta.GetSignatureDef()))) {
				for _, found := range s.Examples {
					for i, f := range found.Features {
						require.NotNil(t, f.Shape)
						require.True(t, i == 0 || found.Features[i-1].Name <= f.Name)
					}
				}
			}
		})
	}
}
