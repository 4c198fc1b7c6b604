package stopflag

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// frame is the inside of a TensorFlow 1 loop, or the part of a body outside all loops.
// A value gets into a loop only by an Enter.
type frame struct {
	// outer and entrance are nil outside all loops. The entrance is any of the loop's Enter nodes.
	outer    *frame
	entrance *graph.Node
	// entered is the flag inside this frame. In a loop it is nil until it is needed.
	entered *graph.Value
}

// frames holds the frame of each node of a body, by its ID.
type frames []*frame

// findFrames works out each node's frame. It starts from the nodes that have no input, which are outside all loops.
func findFrames(body *graph.Body, flag *graph.Value) frames {
	outside := &frame{entered: flag}
	all := frames(slices.Repeat([]*frame{outside}, body.IDs()))
	if !body.HasLoops() {
		return all
	}
	queue := slices.DeleteFunc(body.Nodes(), func(node *graph.Node) bool { return len(node.Inputs())+len(node.Controls()) > 0 })
	for _, arg := range body.Args() {
		queue = append(queue, arg.Node())
	}
	seen, byName := make([]bool, body.IDs()), map[string]*frame{}
	for ; len(queue) > 0; queue = queue[1:] {
		node, from := queue[0], all[queue[0].ID()]
		if (node.Op() == "Exit" || node.Op() == "RefExit") && from.outer != nil {
			from = from.outer
		}
		for _, use := range node.Uses() {
			next := use.Node
			if use.Kind != graph.Read && use.Kind != graph.Awaited || seen[next.ID()] {
				continue
			}
			seen[next.ID()], all[next.ID()], queue = true, from, append(queue, next)
			if next.Op() == "Enter" || next.Op() == "RefEnter" {
				name := string(next.Attr("frame_name").GetS())
				if byName[name] == nil {
					byName[name] = &frame{outer: from, entrance: next}
				}
				all[next.ID()] = byName[name]
			}
		}
	}
	return all
}

// flag returns the flag for the nodes of the frame to read.
func (f *frame) flag() *graph.Value {
	if f.entered == nil {
		f.entered = f.enter(true)
	}
	return f.entered
}

// enter brings the flag into a loop: for every iteration if constant is set, and otherwise only for the first.
func (f *frame) enter(constant bool) *graph.Value {
	spec := onFlag("Enter", f.outer.flag())
	spec.Device, spec.Attrs["is_constant"] = f.entrance.Device(), tfpb.BoolAttr(constant)
	for _, name := range []string{"frame_name", "parallel_iterations"} {
		if value := f.entrance.Attr(name); value != nil {
			spec.Attrs[name] = value
		}
	}
	return f.entrance.Body().Add(spec).Output(0)
}

// check makes the flag a variable of the frame's loop, just as TensorFlow does for a While that carries it.
func (f *frame) check(loopCond *graph.Node) {
	if f.outer == nil { // the graph is damaged, and TensorFlow will say so
		return
	}
	add := func(spec graph.Spec) *graph.Node {
		spec.Device = loopCond.Device()
		return loopCond.Body().Add(spec)
	}
	first := f.enter(false)
	spec := onFlag("Merge", first, first)
	spec.Attrs["N"] = tfpb.IntAttr(2)
	merge := add(spec)
	goingOn := add(onFlag("Switch", merge.Output(0), loopCond.Output(0))).Output(1)
	merge.SetInput(1, add(onFlag("NextIteration", add(checkOf(goingOn)).Output(0))).Output(0))
	loopCond.After(merge)
}
