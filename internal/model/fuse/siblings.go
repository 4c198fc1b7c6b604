package fuse

import (
	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// ChainSiblings has the dense layers that give an attention its query, key and value run one after
// another. Each uses every core, so starting them together only has TensorFlow's threads fight ours.
func ChainSiblings(r *Run) error {
	return r.edit(func(body *Body, _ *graph.Body) {
		// chained holds the layers that have a place in a chain, so that no two chains make a cycle.
		chained := map[Tensor]bool{}
		for _, attention := range body.Nodes() {
			if attention.Op() != fused.Attention {
				continue
			}
			// last holds the end of the chain for each input of the layers.
			last := map[Tensor]Tensor{}
			for i := range 3 {
				layer, found := independentLayer(attention.Input(i))
				if !found || chained[layer] {
					continue
				}
				x := layer.Input(0)
				if before := last[x]; before.Exists() {
					layer.Node().After(before.Node())
				}
				last[x], chained[layer] = layer, true
			}
		}
	})
}

// independentLayer returns the Dense node that computes a tensor, if that waits for nothing but its x.
func independentLayer(t Tensor) (layer Tensor, found bool) {
	layer = t.Source()
	if layer.Op() == "Reshape" {
		layer = layer.Input(0).Source()
	}
	if layer.Op() != fused.Dense || len(layer.Node().Controls()) > 0 {
		return layer, false
	}
	return layer, layer.Input(1).WaitsForNothing() && layer.Input(2).WaitsForNothing()
}
