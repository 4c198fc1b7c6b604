package pass

import "github.com/opbridge-go/opbridge/internal/model/graph"

// unpin clears the device of each node whose GPU is absent, so that TensorFlow places it.
func unpin(r *run) error {
	for node := range r.graph.Nodes() {
		if graph.ParseDevice(node.Device()).IsAbsentGPU(r.GPUs) {
			node.SetDevice("")
		}
	}
	return nil
}
