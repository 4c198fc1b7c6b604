package fuse

import (
	"errors"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	. "github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// These helpers serve the passes that walk the graph by hand, because no single pattern describes what they look for.

// knownInts returns the elements of an integer scalar or vector if all are proved, or else nil.
func knownInts(t Tensor) []int64 {
	if ints, all := t.Ints(); all {
		return ints
	}
	return nil
}

// knownInt returns the value of an integer scalar, if that is proved.
func knownInt(t Tensor) (value int64, ok bool) {
	if ints := knownInts(t); len(ints) == 1 && len(t.ProvedShape()) == 0 {
		return ints[0], true
	}
	return 0, false
}

// intsOf fits a vector with some values.
func intsOf(values ...int64) Pattern {
	return Any.If(func(t Tensor) bool { return slices.Equal(knownInts(t), values) && len(t.ProvedShape()) == 1 })
}

// just fits only want, seen through any identities.
func just(want Tensor) Pattern { return Any.If(func(t Tensor) bool { return t == want.Source() }) }

// elementOf fits x[i].
func elementOf(x Pattern, i int64) Pattern {
	return Op("StridedSlice", x, intsOf(i), Any, intsOf(1)).If(Tensor.TakesOneElement)
}

// firstSizeOf fits the size of x's first axis.
func firstSizeOf(x Pattern) Pattern { return elementOf(Op("Shape", x), 0) }

// parts matches p against t, and returns the named tensors of the first match, behind
// any identities. It returns nil if there is no match.
func parts(p Pattern, t Tensor, names ...string) (found []Tensor) {
	p.Find(t.Source(), func(m *Match) bool {
		found = make([]Tensor, len(names))
		for i, name := range names {
			found[i] = m.Get(name).Source()
		}
		return true
	})
	return found
}

func isA(p Pattern, t Tensor) bool { return parts(p, t) != nil }

// columnRange describes x[:, begin:end] or x[..., begin:end]. If drops is set, it describes x[:, begin], which drops the axis.
type columnRange struct {
	// axis is 1 or -1. An open end is math.MaxInt32.
	axis, begin, end int64
	drops            bool
}

// columnsTaken reads a StridedSlice as a columnRange, if it is one.
func columnsTaken(t Tensor) (c columnRange, ok bool) {
	const first, second, open = 1, 2, 1<<31 - 1
	mask := func(name string) int64 { return t.Attr(name + "_mask").GetI() }
	begin, end := knownInts(t.Input(1)), knownInts(t.Input(2))
	if t.Op() != "StridedSlice" || len(begin) != 2 || len(end) != 2 || !isA(intsOf(1, 1), t.Input(3)) ||
		mask("new_axis") != 0 || mask("shrink_axis")&^second != 0 {
		return c, false
	}
	c = columnRange{axis: 1, begin: begin[1], end: end[1], drops: mask("shrink_axis") != 0}
	if mask("begin")&second != 0 {
		c.begin = 0
	}
	if mask("end")&second != 0 {
		c.end = open
	}
	if mask("ellipsis") == first {
		c.axis = -1
	} else if mask("ellipsis") != 0 || mask("begin")&mask("end")&first == 0 {
		return c, false
	}
	return c, !c.drops || (mask("begin")|mask("end"))&second == 0
}

// checkPlace is checkNode for a node of any type.
func checkPlace(node *graph.Node, compiled bool) error {
	if err := checkNode(node, compiled); !errors.Is(err, errType) {
		return err
	}
	return nil
}

// skippedWaits returns the control inputs of old, and of the nodes before it that its replacement bypasses.
func skippedWaits(old *graph.Node, with *New) (waits []*graph.Node) {
	seen := map[*graph.Node]bool{}
	for news := []*New{with}; len(news) > 0; news = news[1:] {
		for _, input := range news[0].Inputs {
			switch input := input.(type) {
			case Tensor:
				seen[input.Value().Node()] = true
			case *New:
				news = append(news, input)
			}
		}
	}
	for pending := []*graph.Node{old}; len(pending) > 0; pending = pending[1:] {
		waits = append(waits, pending[0].Controls()...)
		for _, input := range pending[0].Inputs() {
			if node := input.Node(); !seen[node] {
				seen[node], pending = true, append(pending, node)
			}
		}
	}
	return waits
}

func intList(values ...int64) *tfpb.AttrValue {
	return tfpb.ListAttr(&tfpb.AttrValue_ListValue{I: values})
}
