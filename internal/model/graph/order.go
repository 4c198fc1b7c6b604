package graph

import "slices"

// InOrder returns the nodes that are there now, each after those that it reads or waits for.
// It leaves out any that are in a cycle, or after one.
func (b *Body) InOrder() []*Node {
	return slices.DeleteFunc(b.ordered(), func(n *Node) bool { return n.state != present })
}

// ordered takes away each node whose inputs have all been taken, arguments and missing nodes included.
func (b *Body) ordered() (ready []*Node) {
	nodes := b.linked().nodes
	unmet, followers := make([]int, len(nodes)), make([][]*Node, len(nodes))
	for _, n := range nodes {
		for before := range n.Predecessors() {
			// A loop of TensorFlow 1 goes back from a NextIteration.
			if before.Op() != "NextIteration" && before.Op() != "RefNextIteration" {
				unmet[n.id]++
				followers[before.id] = append(followers[before.id], n)
			}
		}
		if unmet[n.id] == 0 {
			ready = append(ready, n)
		}
	}
	for i := 0; i < len(ready); i++ {
		for _, n := range followers[ready[i].id] {
			if unmet[n.id]--; unmet[n.id] == 0 {
				ready = append(ready, n)
			}
		}
	}
	return ready
}
