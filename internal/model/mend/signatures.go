package mend

import (
	"regexp"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// namePrefix starts the name of each node that is added.
const namePrefix = "opbridge/"

// Limits, since an object graph can name one large function any number of times. Real models are far below them.
const (
	// maxTraces is for one function.
	maxTraces = 256
	// maxDescribed is for the bytes that describe all the traces' arguments, results and captures.
	maxDescribed = 4 << 20
)

// addSignatures gives a model that has no signature one for each trace of each saved function.
func addSignatures(g *graph.Graph) []Change {
	if len(state.Signatures(g)) > 0 {
		return nil
	}
	o := objectsOf(g)
	functions := o.savedFunctions()
	if len(functions) == 0 {
		return nil
	}
	b := newBinder(g, o)
	defer b.removeUnused()

	// A second trace of f must not take the name of a function f_1.
	keys := names{state.InitSignature: 0, state.TrainSignature: 0}
	for i := range functions {
		functions[i].name = keys.fresh(functions[i].name)
	}
	var added, leftOut []string
	room := maxDescribed
	for _, function := range functions {
		traces := b.tracesOf(function.object, &room)
		if len(traces) == 0 && len(tracesOf(function.object)) > 0 {
			leftOut = append(leftOut, function.name)
		}
		for i, t := range traces {
			key := function.name
			if i > 0 {
				key = keys.fresh(key)
			}
			addSignature(g, key, t)
			added = append(added, key)
		}
	}
	if len(added) == 0 {
		return nil
	}
	change := Change{What: "made signatures of the saved functions: " + listed(added), Reason: "the model was saved without any"}
	if len(leftOut) > 0 {
		change.What += " (only Python can call " + listed(leftOut) + ")"
	}
	return []Change{change}
}

// tracesOf returns the traces of a function that can be called, in the order for naming them, as far as there is room.
func (b *binder) tracesOf(function *tfpb.SavedObject, room *int) (traces []*trace) {
	if *room < 0 {
		return nil
	}
	*room -= proto.Size(function)
	params, saved := parametersOf(function), tracesOf(function)
	for _, name := range saved[:min(len(saved), maxTraces)] {
		*room -= proto.Size(b.objects.GetConcreteFunctions()[name])
		if callee := b.graph.Function(name); callee != nil {
			*room -= len(callee.Function.GetSignature().GetInputArg()) + len(callee.Function.GetSignature().GetOutputArg())
		}
		if *room < 0 {
			break
		}
		if t := b.traceOf(name, params); t != nil {
			traces = append(traces, t)
		}
	}
	return inOrder(traces)
}

var notInNodeNames = regexp.MustCompile(`[^A-Za-z0-9_.]`)

func addSignature(g *graph.Graph, key string, t *trace) {
	main, scope := g.Main(), namePrefix+notInNodeNames.ReplaceAllString(key, "_")+"/"
	def := &tfpb.SignatureDef{
		MethodName: "tensorflow/serving/predict",
		Inputs:     map[string]*tfpb.TensorInfo{}, Outputs: map[string]*tfpb.TensorInfo{}, Defaults: map[string]*tfpb.TensorProto{},
	}
	var arguments []*graph.Value
	for _, input := range t.inputs {
		var tensors []string
		for i := range input.types {
			v := addPlaceholder(main, scope+notInNodeNames.ReplaceAllString(input.name, "_"), input, i)
			arguments, tensors = append(arguments, v), append(tensors, v.TensorName())
		}
		input.setNames(tensors)
		def.Inputs[input.name] = input.info
		if input.fallback != nil {
			def.Defaults[input.name] = input.fallback
		}
	}
	call, next := main.Add(callOf(scope+"call", t.function, append(arguments, t.captured...))), 0
	for _, output := range t.outputs {
		var tensors []string
		for range output.types {
			tensors, next = append(tensors, call.Output(next).TensorName()), next+1
		}
		output.setNames(tensors)
		def.Outputs[output.name] = output.info
	}
	if len(t.outputs) == 0 {
		signature.SetTargets(g.Meta, key, call.Name())
	}
	if g.Meta.SignatureDef == nil {
		g.Meta.SignatureDef = map[string]*tfpb.SignatureDef{}
	}
	g.Meta.SignatureDef[key] = def
}

// addPlaceholder adds the node for one of an input's tensors.
func addPlaceholder(main *graph.Body, name string, input port, i int) *graph.Value {
	dtype := tfpb.TypeAttr(input.types[i])
	spec := graph.Spec{Name: name, Op: "Placeholder", Attrs: map[string]*tfpb.AttrValue{"dtype": dtype, "shape": tfpb.ShapeAttr(input.shapeOf(i))}}
	if input.fallback != nil {
		attrs := map[string]*tfpb.AttrValue{"dtype": dtype, "value": tfpb.TensorAttr(input.fallback)}
		fallback := main.Add(graph.Spec{Name: name + "/default", Op: "Const", Attrs: attrs})
		spec.Op, spec.Inputs = "PlaceholderWithDefault", []*graph.Value{fallback.Output(0)}
	}
	return main.Add(spec).Output(0)
}
