package match

import "github.com/opbridge-go/opbridge/internal/model/graph"

// This file serves passes that edit the graph directly, because Replace cannot add a node with several outputs.

// Tensor wraps a value of the body as a Tensor.
func (b *Body) Tensor(value *graph.Value) Tensor { return b.tensor(value) }

// Add adds n and its new inputs to the graph. They take the device of beside, and their names start with its name.
func (n *New) Add(beside *graph.Node) (added *graph.Node) {
	e := emitter{body: beside.Body(), scope: beside.Name() + "/", device: beside.Device()}
	e.body.Graph().KeepingProofs(func() { added = e.add(n).Node() })
	return added
}
