package match

import "github.com/opbridge-go/opbridge/internal/model/graph"

// These serve a pass that edits the graph itself, as one must whose new node has several outputs.

// Tensor returns a value of the body.
func (b *Body) Tensor(value *graph.Value) Tensor { return b.tensor(value) }

// Add adds a node, with the new ones that it reads. They are named after a node that is there, and take its device.
func (n *New) Add(beside *graph.Node) (added *graph.Node) {
	e := emitter{body: beside.Body(), scope: beside.Name() + "/", device: beside.Device()}
	e.body.Graph().KeepingProofs(func() { added = e.add(n).Node() })
	return added
}
