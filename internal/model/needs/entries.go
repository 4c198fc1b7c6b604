package needs

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
)

// step is one call of a session.
type step struct {
	entry          Entry
	feeds, fetches []string
}

// entriesOf returns the calls that loading a graph and serving it make, in order of entry.
func entriesOf(g *graph.Graph, signatures []string) []step {
	meta := g.Meta
	start := step{entry: Always, fetches: append(
		graph.TensorNames(meta.GetSignatureDef()[state.InitSignature].GetOutputs()), meta.GetSaverDef().GetRestoreOpName(),
	)}
	for _, collection := range state.InitCollections {
		start.fetches = append(start.fetches, meta.GetCollectionDef()[collection].GetNodeList().GetValue()...)
	}
	if len(signatures) == 0 {
		for _, node := range meta.GetGraphDef().GetNode() {
			start.fetches = append(start.fetches, node.GetName())
		}
	}
	steps := []step{start}
	for i, key := range signatures {
		def := meta.GetSignatureDef()[key]
		fetches := slices.Concat(graph.TensorNames(def.GetOutputs()), signature.Targets(g, key))
		steps = append(steps, step{Entry(i), graph.TensorNames(def.GetInputs()), fetches})
	}
	return steps
}
