package stopflag

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const flagName = "opbridge_stop_flag"

// anyShape is all that the graph says of the flag. If Grappler knew its shape, it would remove the check as needless.
func anyShape() *tfpb.TensorShapeProto { return &tfpb.TensorShapeProto{UnknownRank: true} }

// builder edits a graph along a route.
type builder struct {
	*route
	// flags holds the flag of each body that has one so far.
	flags  map[*graph.Body]*graph.Value
	frames map[*graph.Body]frames
	edited map[*graph.Body]bool
}

// build edits the graph, and returns the flag of its main body.
func (r *route) build() *graph.Value {
	main := r.graph.Main()
	flag := main.Add(graph.Spec{
		Name: flagName, Op: "PlaceholderWithDefault",
		Attrs:  map[string]*tfpb.AttrValue{"dtype": tfpb.TypeAttr(flagType), "shape": tfpb.ShapeAttr(anyShape())},
		Inputs: []*graph.Value{main.Add(graph.Const(flagName+"/default", raised())).Output(0)},
	}).Output(0)
	b := &builder{r, map[*graph.Body]*graph.Value{main: flag}, map[*graph.Body]frames{}, map[*graph.Body]bool{}}
	for _, body := range r.graph.Bodies {
		if r.takesFlag[r.groups[body]] {
			b.flags[body] = body.AddArg(flagName, flagType)
			// That describes the old arguments, to Python alone. Without it, Python loads the signatures.
			r.graph.Meta.ObjectGraphDef = nil
		}
	}
	for _, body := range r.graph.Bodies {
		for _, node := range r.of[body] {
			switch {
			case r.takesFlag[r.groupOf(node)]:
				b.passFlag(node)
			case r.checks[node] && node.Op() == "LoopCond":
				b.frameOf(node).check(node)
			case r.checks[node] && readsFlag(node.Op()) && node.Input(fused.GoOnInput) != nil:
				node.SetInput(fused.GoOnInput, b.frameOf(node).flag())
			}
		}
	}
	return flag
}

// frameOf returns where a node is. A function that the flag does not reach gets a constant in its place.
func (b *builder) frameOf(node *graph.Node) *frame {
	body := node.Body()
	if b.flags[body] == nil {
		b.flags[body] = body.Add(graph.Const(flagName, raised())).Output(0)
	}
	if b.frames[body] == nil {
		b.frames[body] = findFrames(body, b.flags[body])
	}
	return b.frames[body][node.ID()]
}

// passFlag gives the flag to a node's functions.
func (b *builder) passFlag(node *graph.Node) {
	passer := passers[node.Op()]
	node.SetInputs(append(node.Inputs(), b.frameOf(node).flag())...)
	// XLA cannot compile the check, and finds that out too late to do without.
	node.SetAttr(mayCompile, tfpb.BoolAttr(false))
	if passer.types != "" {
		node.SetAttr(passer.types, tfpb.TypesAttr(append(slices.Clip(node.Attr(passer.types).GetList().GetType()), flagType)))
	}
	switch passer.kind {
	case carrying:
		addOutput(node)
		b.editOnce(named(node, "body"), returnChecked)
		// A For has no condition, and needs none: TensorFlow never prunes within it.
		b.editOnce(named(node, "cond"), awaitFlag)
	case repeating:
		b.editOnce(named(node, "f"), requireCheck)
	}
}

// editOnce edits a function, if there is one. Loops may share theirs.
func (b *builder) editOnce(function *graph.Body, edit func(function *graph.Body, flag *graph.Value)) {
	if function != nil && !b.edited[function] {
		b.edited[function] = true
		edit(function, b.flags[function])
	}
}

// addOutput allows for the flag among a loop's outputs.
func addOutput(loop *graph.Node) {
	for _, name := range []string{"output_shapes", "_output_shapes"} {
		if known := loop.Attr(name).GetList().GetShape(); len(known) > 0 {
			loop.SetAttr(name, tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: append(slices.Clip(known), anyShape())}))
		}
	}
	// A reader may have been saved with one name for all the outputs. Edited, it names each.
	for _, use := range loop.Uses() {
		if use.Kind == graph.Read {
			use.Node.SetInput(use.Index, use.Node.Input(use.Index))
		}
	}
}

// returnChecked has a loop's body hand the checked flag to the next turn.
func returnChecked(body *graph.Body, flag *graph.Value) {
	name := flagName + "_checked"
	for slices.ContainsFunc(body.Function.GetSignature().GetOutputArg(), func(arg *tfpb.OpDef_ArgDef) bool { return arg.GetName() == name }) {
		name += "_"
	}
	body.AddResult(name, body.Add(checkOf(flag)).Output(0))
}

// requireCheck has every call of a function check the flag.
func requireCheck(function *graph.Body, flag *graph.Value) {
	function.AddControlResult(function.Add(checkOf(flag)))
}

// awaitFlag has a loop's condition wait for the flag. Otherwise nothing would need the check, and TensorFlow would prune it.
func awaitFlag(cond *graph.Body, flag *graph.Value) {
	result, resultType := cond.Results()[0], cond.Function.GetSignature().GetOutputArg()[0].GetType()
	result.ReplaceUses(cond.Add(graph.Spec{
		Name: flagName + "/condition", Op: "Identity", Attrs: map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(resultType)},
		Inputs: []*graph.Value{result}, After: []*graph.Node{cond.Add(onFlag("Identity", flag))},
	}).Output(0))
}

// checkOf describes the node that passes a flag on, or fails if it says to stop.
func checkOf(flag *graph.Value) graph.Spec {
	spec := onFlag("Reshape", flag, flag)
	spec.Attrs["Tshape"] = tfpb.TypeAttr(flagType)
	return spec
}

// onFlag describes a node that handles the flag. It is kept from XLA's clusters, whose outputs are copies.
func onFlag(op string, inputs ...*graph.Value) graph.Spec {
	return graph.Spec{
		Name: flagName + "/" + op, Op: op, Inputs: inputs,
		Attrs: map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(flagType), mayCompile: tfpb.BoolAttr(false)},
	}
}
