package mend

import (
	"regexp"
	"slices"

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
	// maxTraces bounds the traces of one function.
	maxTraces     = 256
	maxRaggedRank = 32
	// maxDescription bounds the bytes that describe the arguments, results and captures of one trace.
	maxDescription = 256 << 10
	// maxBytes bounds the total bytes read from the traces and added to the model for them.
	maxBytes = 32 << 20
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

	// Reserve every function's name first, so that a second trace of f cannot take the name of a function f_1.
	keys := names{state.InitSignature: 0, state.TrainSignature: 0}
	for i := range functions {
		functions[i].name = keys.fresh(functions[i].name)
	}
	var added, leftOut []string
	room := maxBytes
	for _, function := range functions {
		traces := b.tracesOf(function, &room)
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

// tracesOf returns a function's callable traces, in the order in which to name them. It
// stops when the budget of bytes in room runs out.
func (b *binder) tracesOf(function savedFunction, room *int) (traces []*trace) {
	fits := func(size int) bool {
		*room -= size
		return *room >= 0
	}
	if *room < 0 || !fits(proto.Size(function.object)) {
		return nil
	}
	params, saved := parametersOf(function.object), tracesOf(function.object)
	for _, name := range saved[:min(len(saved), maxTraces)] {
		size := proto.Size(b.objects.GetConcreteFunctions()[name])
		if !fits(size) {
			break
		}
		if callee := b.graph.Function(name); callee == nil || size > maxDescription || !fits(proto.Size(callee.Function.GetSignature())) {
			continue
		}
		if t := b.traceOf(name, params); t != nil && fits(t.size(function.name)) {
			traces = append(traces, t)
		}
	}
	return inOrder(traces)
}

// size estimates the bytes that a signature for the trace adds to the model.
func (t *trace) size(key string) (size int) {
	for _, p := range slices.Concat(t.inputs, t.outputs) {
		size += 3*len(p.types)*(len(key)+len(p.name)) + 2*proto.Size(p.fallback)
	}
	for _, v := range t.captured {
		size += len(v.Node().Name())
	}
	return size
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
