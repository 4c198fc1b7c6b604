package stopflag

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const flagName = "opbridge_stop_flag"

// anyShape is the shape that the graph declares for the flag. If Grappler knew the real
// one, it would remove the check as needless.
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
			// The object graph describes the function's old arguments. Only Python reads it, and
			// without it Python loads the signatures.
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

// frameOf returns the frame that a node is in. A function that the flag does not reach gets a constant flag, which never stops.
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
	// Forbid automatic compilation: XLA cannot compile the check, and finds that out too late to fall back.
	node.SetAttr(mayCompile, tfpb.BoolAttr(false))
	if passer.types != "" {
		node.SetAttr(passer.types, tfpb.TypesAttr(append(slices.Clip(node.Attr(passer.types).GetList().GetType()), flagType)))
	}
	switch passer.kind {
	case carrying:
		addOutput(node)
		b.editOnce(named(node, "body"), returnChecked)
		// A For has no condition to edit, and needs none: TensorFlow never prunes the check from its body.
		b.editOnce(named(node, "cond"), awaitFlag)
	case repeating:
		b.editOnce(named(node, "f"), requireCheck)
	}
}

// editOnce applies edit to a function, unless that is nil or was edited already. Several loops may share a function.
func (b *builder) editOnce(function *graph.Body, edit func(function *graph.Body, flag *graph.Value)) {
	if function != nil && !b.edited[function] {
		b.edited[function] = true
		edit(function, b.flags[function])
	}
}

// addOutput updates a loop's attributes and readers for its new output, the flag.
func addOutput(loop *graph.Node) {
	for _, name := range []string{"output_shapes", "_output_shapes"} {
		if known := loop.Attr(name).GetList().GetShape(); len(known) > 0 {
			loop.SetAttr(name, tfpb.ListAttr(&tfpb.AttrValue_ListValue{Shape: append(slices.Clip(known), anyShape())}))
		}
	}
	// A reader may have been saved with one name for the whole list of outputs, which would
	// now include the flag. Setting its input again makes Commit name each output singly.
	for _, use := range loop.Uses() {
		if use.Kind == graph.Read {
			use.Node.SetInput(use.Index, use.Node.Input(use.Index))
		}
	}
}

// returnChecked makes a loop's body check the flag and pass it on to the next iteration.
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

// onFlag describes a node that handles the flag. It is kept out of XLA clusters, which
// would pass on a copy that the caller cannot write to.
func onFlag(op string, inputs ...*graph.Value) graph.Spec {
	return graph.Spec{
		Name: flagName + "/" + op, Op: op, Inputs: inputs,
		Attrs: map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(flagType), mayCompile: tfpb.BoolAttr(false)},
	}
}
