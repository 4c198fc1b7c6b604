package fuse

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// StateRanks adds an EnsureShape for the rank of a layer's input, where a later node would fail on any other rank
// anyway. One such check near a model's inputs proves the ranks of all that follows, so later fusions need no guard.
func StateRanks(r *Run) error {
	compiled := r.Graph.Compiled()
	return r.edit(func(open *Body, body *graph.Body) {
		for _, t := range open.Nodes() {
			x := t.Input(0)
			least, isLayer := leastRank(t)
			if !isLayer || compiled[body] || checkNode(t.Node(), false) != nil || x.ProvedShape() != nil {
				continue
			}
			if sizes, _ := x.ProvedSizes(); limitsRank(t, max(least, len(sizes))) {
				stateRank(x.Value(), max(least, len(sizes)), t.Node().Device())
			}
		}
	})
}

// leastRank reports whether t's node can be the first of a layer, and returns the lowest rank that it accepts for its input.
func leastRank(t Tensor) (rank int, isLayer bool) {
	if t.Op() == "Mean" && t.Attr("keep_dims").GetB() {
		if axes, known := t.Input(1).Ints(); known && len(axes) == 1 && axes[0] >= 0 {
			return int(axes[0]) + 1, true
		}
	}
	rank = checkedRank(t, 0)
	return rank, rank > 0 && t.Op() != "EnsureShape"
}

// checkedRank returns the only rank that a node takes for an input, or 0.
func checkedRank(t Tensor, input int) int {
	switch t.Op() {
	case "Einsum":
		if x, _, _ := equation(t); input == 0 && t.Input(1).IsWeight() && !strings.Contains(x, ".") {
			return len(x)
		}
	case "Transpose":
		// This Transpose starts a tensordot. TensorFlow may drop it and its rank check, but the
		// Reshape after it also fails on extra axes, unless their size is 1.
		if last, _ := graph.Numbers(t.Input(0).ProvedLast(1)); input == 0 && keepsOrder(t.Input(1)) && len(last) == 1 && last[0] > 1 {
			return len(t.Input(1).ProvedInts())
		}
	case "EnsureShape":
		return len(t.Attr("shape").GetShape().GetDim())
	}
	return 0
}

// limitsRank reports whether every call that needs first's input 0 fails if that input has more than rank axes.
func limitsRank(first Tensor, rank int) bool {
	const furthest = 64
	type reader struct {
		Tensor
		input int
	}
	readers := []reader{{first, 0}}
	for i := 0; i < min(len(readers), furthest); i++ {
		t := readers[i]
		if checkedRank(t.Tensor, t.input) == rank {
			return isAlwaysRun(t.Node(), first.Input(0).Value())
		}
		if t.Node() == nil || !t.Node().KeepsAxes(t.input) {
			continue
		}
		for next, input := range t.Readers() {
			if !slices.Contains(readers, reader{next, input}) {
				readers = append(readers, reader{next, input})
			}
		}
	}
	return false
}

// isAlwaysRun reports whether a node that comes after a value runs in every call that needs the value.
func isAlwaysRun(node *graph.Node, v *graph.Value) bool {
	var readers []*graph.Node
	for _, use := range v.Uses() {
		if use.Kind == graph.Returned {
			return false
		}
		if use.Kind == graph.Read {
			readers = append(readers, use.Node)
		}
	}
	// Count only the ends that are sure to need node. Stop at a fed node, which needs no
	// input, and at a Merge, which needs only one.
	sure := endsAfter([]*graph.Node{node}, func(n *graph.Node) bool { return n.IsFed() || strings.HasSuffix(n.Op(), "Merge") })
	return sure > 0 && sure == endsAfter(readers, func(*graph.Node) bool { return false })
}

// endsAfter counts the nodes that a call may ask for (results, named nodes and side
// effects) among pending and the nodes downstream. It does not go through a barred node.
func endsAfter(pending []*graph.Node, barred func(*graph.Node) bool) (count int) {
	seen := map[*graph.Node]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		node := pending[0]
		if seen[node] || barred(node) {
			continue
		}
		seen[node] = true
		uses := node.Uses()
		isEnd := len(uses) == 0 && node.Body().Function != nil && node.Definition().GetIsStateful()
		for _, use := range uses {
			switch use.Kind {
			case graph.Read, graph.Awaited:
				pending = append(pending, use.Node)
			case graph.Returned, graph.Required, graph.Named:
				isEnd = true
			case graph.Colocated, graph.Fed:
			}
		}
		if isEnd {
			count++
		}
	}
	return count
}

func stateRank(v *graph.Value, rank int, device string) {
	shape := &tfpb.AttrValue{Value: &tfpb.AttrValue_Shape{Shape: tfpb.Shape(anySizes(rank))}}
	attrs := map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "shape": shape}
	if recorded := v.RecordedShape(); recorded != nil {
		attrs["_output_shapes"] = tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: []*tfpb.TensorShapeProto{tfpb.Shape(recorded)}})
	}
	check := v.Node().Body().Add(graph.Spec{Name: v.Node().Name() + "/rank", Op: "EnsureShape", Attrs: attrs, Inputs: []*graph.Value{v}, Device: device})
	v.ReplaceUses(check.Output(0))
}

func anySizes(rank int) []int64 { return slices.Repeat([]int64{-1}, rank) }
