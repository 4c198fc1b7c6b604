package state

import "github.com/opbridge-go/opbridge/internal/model/graph"

// Fixed is a variable that gets a whole entry of the checkpoint, and that neither the init op nor any signature may then change.
type Fixed struct {
	// Node is the one node that gives its handle.
	Node *graph.Node
	Key  string
}

// FixedVariables returns a model's Fixed variables.
func FixedVariables(g *graph.Graph) (fixed []Fixed) {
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
	restores, makers := f.restores(), map[*Resource]int{}
	for _, resource := range f.byMaker {
		makers[resource]++
	}
	for _, r := range restores {
		if r.variable != nil && r.Slice == "" && writes[r.Resource] == 1 && makers[r.Resource] == 1 && f.Complete() {
			fixed = append(fixed, Fixed{r.variable, r.Key})
		}
	}
	return fixed
}
