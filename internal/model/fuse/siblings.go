package fuse

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// siblings divides a body's Dense nodes into families, most with one member. Siblings
// read the same tensor, need nothing else from the caller, and feed the same node. So
// any call that runs one can and does run them all, and they may be merged.
func siblings(body *Body) (families [][]Tensor) {
	type kin struct {
		x       Tensor
		meeting *graph.Node
		device  string
	}
	places := map[kin]int{}
	for _, layer := range body.Nodes() {
		if layer.Op() != fused.Dense {
			continue
		}
		key := kin{layer.Input(0), meetingOf(layer.Value()), layer.Node().Device()}
		if key.meeting == nil || len(layer.Node().Controls()) > 0 || !layer.Input(1).WaitsForNothing() || !layer.Input(2).WaitsForNothing() {
			key = kin{x: layer}
		}
		if _, seen := places[key]; !seen {
			places[key], families = len(families), append(families, nil)
		}
		families[places[key]] = append(families[places[key]], layer)
	}
	return families
}

// meetingOf returns the node that v reaches after a few reshapes, transposes and identities, or nil if the path forks first.
func meetingOf(v *graph.Value) *graph.Node {
	const most = 4
	for range most {
		uses := slices.DeleteFunc(v.Uses(), func(use graph.Use) bool { return use.Node.Op() == "Shape" })
		if len(uses) != 1 || uses[0].Kind != graph.Read {
			return nil
		}
		next := uses[0].Node
		if !slices.Contains([]string{"Reshape", "Transpose", "Identity", "EnsureShape"}, next.Op()) {
			return next
		}
		v = next.Output(0)
	}
	return nil
}
