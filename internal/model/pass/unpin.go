package pass

import "github.com/opbridge-go/opbridge/internal/model/graph"

// unpin leaves it to TensorFlow to place the nodes whose GPU is absent.
func unpin(r *run) error {
	for node := range r.graph.Nodes() {
		if graph.ParseDevice(node.Device()).IsAbsentGPU(r.GPUs) {
			node.SetDevice("")
		}
	}
	return nil
}
