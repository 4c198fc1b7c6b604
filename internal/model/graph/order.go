package graph

import "slices"

// InOrder returns the nodes that are there now, each after those that it reads or waits for.
// It leaves out any that are in a cycle, or after one.
func (b *Body) InOrder() []*Node {
	return slices.DeleteFunc(b.ordered(), func(n *Node) bool { return n.state != present })
}

// ordered sorts the nodes topologically, arguments and missing nodes included. It leaves out those in or after a cycle.
func (b *Body) ordered() (ready []*Node) {
	nodes := b.linked().nodes
	unmet, followers := make([]int, len(nodes)), make([][]*Node, len(nodes))
	for _, n := range nodes {
		for before := range n.Predecessors() {
			// An edge from a NextIteration is the back edge of a TensorFlow 1 loop, and does not count.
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
