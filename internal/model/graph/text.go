package graph

import (
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// This file serves the editors of NodeDef strings, and goes with them.

// SetNodes replaces the nodes.
func (b *Body) SetNodes(nodes []*tfpb.NodeDef) { *b.defs, b.indexed, b.links = nodes, sync.Once{}, nil }

// Position returns where in Nodes the node lies that an input or a tensor's name refers to.
// It returns -1 if there is none, as for a function's argument. It is safe for concurrent use.
func (b *Body) Position(input string) int {
	b.indexed.Do(func() {
		b.positions = make(map[string]int, len(b.Defs()))
		for i, node := range b.Defs() {
			b.positions[node.GetName()] = i
		}
	})
	if i, ok := b.positions[NodeName(input)]; ok {
		return i
	}
	return -1
}

// PositionBefore is Position, for an input of the node at reader. Most inputs come from
// one of the last few nodes, which are quicker to compare than the index is to ask.
func (b *Body) PositionBefore(reader int, input string) int {
	name, nodes := NodeName(input), b.Defs()
	for i := reader - 1; i >= max(0, reader-4); i-- {
		if nodes[i].GetName() == name {
			return i
		}
	}
	return b.Position(name)
}

// Producer returns the node that an input or a tensor's name refers to, or nil.
func (b *Body) Producer(input string) *tfpb.NodeDef {
	if i := b.Position(input); i >= 0 {
		return b.Defs()[i]
	}
	return nil
}

// NodeName returns the node in "node", "^node", "node:1" or, as functions write it, "node:output:1".
func NodeName(input string) string {
	input = strings.TrimPrefix(input, "^")
	if colon := strings.IndexByte(input, ':'); colon >= 0 {
		return input[:colon]
	}
	return input
}

// IsControl reports whether an input only orders two nodes, and carries no tensor.
func IsControl(input string) bool { return strings.HasPrefix(input, "^") }

// Inputs splits a node's inputs into the tensors and, after them, the control edges.
func Inputs(node *tfpb.NodeDef) (data, controls []string) {
	inputs := node.GetInput()
	end := len(inputs)
	for end > 0 && IsControl(inputs[end-1]) {
		end--
	}
	return inputs[:end:end], inputs[end:]
}
