package pass

import "github.com/opbridge-go/opbridge/internal/model/graph"

// unpin leaves it to TensorFlow to place the nodes whose GPU is absent.
func unpin(r *run) error {
	for _, node := range r.graph.Defs() {
		if graph.ParseDevice(node.GetDevice()).IsAbsentGPU(r.GPUs) {
			node.Device = ""
		}
	}
	return nil
}
