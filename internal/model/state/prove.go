package state

import "github.com/opbridge-go/opbridge/internal/model/graph"

// ProveShapes tells a graph the shape of each variable that gets a whole entry of the checkpoint, and that neither
// the init op nor any signature may then change. shapeOf returns an entry's shape, and whether the checkpoint has it.
func ProveShapes(g *graph.Graph, shapeOf func(key string) ([]int64, bool)) {
	f, writes := Follow(g), map[*Resource]int{}
	count := func(accesses []Access) {
		for _, a := range accesses {
			if a.Action.MayWrite() {
				writes[a.Resource]++
			}
		}
	}
	count(f.Run(RestoreOp(g)))
	count(f.Run(InitOp(g)))
	for _, key := range append(Signatures(g), TrainSignature) {
		count(f.Signature(key))
	}
	for _, r := range f.restores() {
		if r.variable == nil || r.Slice != "" || writes[r.Resource] != 1 || !f.Complete() {
			continue
		}
		if shape, ok := shapeOf(r.Key); ok {
			g.ProveVariable(r.variable, shape)
		}
	}
}
