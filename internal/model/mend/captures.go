package mend

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// binder finds the values of the main body that stand for the objects which functions capture.
type binder struct {
	graph   *graph.Graph
	objects *objects
	// values caches the value for each object's ID. A nil entry means that the object cannot be bound.
	values map[int32]*graph.Value
	// added holds the nodes that the binder has added, oldest first.
	added []*graph.Node

	// strangers says that loading sets up a resource that could not be matched to an object.
	strangers bool
	// makers holds, by makerKey, the main body's nodes that create a resource and are not yet bound to an object.
	makers   map[string][]*graph.Node
	runnable map[*graph.Body]bool
}

func newBinder(g *graph.Graph, o *objects) *binder {
	b := &binder{graph: g, objects: o, values: restoredHandles(g, o), runnable: map[*graph.Body]bool{}}
	b.bindInitialised()
	b.indexOthers()
	return b
}

// value returns the value of the main body that stands for an object, or nil.
func (b *binder) value(id int32) *graph.Value {
	if v, asked := b.values[id]; asked {
		return v
	}
	b.values[id] = nil // ends a cycle
	// Two kinds stay unbound here: a variable, which only restoredHandles can bind, and a
	// captured tensor, which lies inside a function and serves its gradient.
	switch object := b.objects.at(id); {
	case object.GetConstant() != nil:
		b.values[id] = b.graph.Main().Value(object.GetConstant().GetOperation())
	case object.GetAsset() != nil:
		b.values[id] = b.assetPath(int(object.GetAsset().GetAssetFileDefIndex()))
	case object.GetResource() != nil:
		b.values[id] = b.untouchedResource(id)
	}
	return b.values[id]
}

// assetPath adds a read of the variable in which the init op stores an asset's path.
// The asset's own tensor will not do, since the loader feeds it only during loading.
func (b *binder) assetPath(index int) *graph.Value {
	assets := b.graph.Meta.GetAssetFileDef()
	if index < 0 || index >= len(assets) {
		return nil
	}
	fed := b.graph.Main().Value(assets[index].GetTensorInfo().GetName())
	if fed == nil {
		return nil
	}
	for _, use := range fed.Uses() {
		if use.Kind == graph.Read && use.Node.Op() == "AssignVariableOp" && use.Index == 1 {
			return b.add(graph.Spec{
				Name: namePrefix + "asset_path", Op: "ReadVariableOp", Inputs: use.Node.Inputs()[:1],
				Attrs: map[string]*tfpb.AttrValue{"dtype": tfpb.TypeAttr(tfpb.DataType_DT_STRING)},
			})
		}
	}
	return nil
}

func (b *binder) add(spec graph.Spec) *graph.Value {
	n := b.graph.Main().Add(spec)
	b.added = append(b.added, n)
	return n.Output(0)
}

// removeUnused removes what was added for functions that were then left out.
func (b *binder) removeUnused() {
	for _, n := range slices.Backward(b.added) {
		if n.UseCount() == 0 {
			n.Remove()
		}
	}
	if len(b.added) > 0 {
		b.graph.Commit()
	}
}

// bind returns the function of a trace and the values that it captures. It returns nil if the
// function cannot run, or if its arguments are not the given types followed by those values.
func (b *binder) bind(trace string, arguments []tfpb.DataType) (function *graph.Body, captured []*graph.Value) {
	function, captures := b.graph.Function(trace), b.objects.captures(trace)
	if function == nil {
		return nil, nil
	}
	takes := typesOf(function.Function.GetSignature().GetInputArg())
	if len(takes) != len(arguments)+len(captures) || !slices.Equal(takes[:len(arguments)], arguments) || !b.canRun(function) {
		return nil, nil
	}
	for i, id := range captures {
		v := b.value(id)
		if v == nil || v.Type() != takes[len(arguments)+i] && v.Type() != tfpb.DataType_DT_INVALID {
			return nil, nil
		}
		captured = append(captured, v)
	}
	return function, captured
}

// canRun reports whether TensorFlow's C API could load and run a call of a function, given its ops.
func (b *binder) canRun(function *graph.Body) bool {
	if can, asked := b.runnable[function]; asked {
		return can
	}
	b.runnable[function] = false // Refuse recursion, which the loader would follow for ever.
	for _, node := range function.Defs() {
		switch node.GetOp() {
		case "PyFunc", "PyFuncStateless", "EagerPyFunc", "TPUPartitionedCall", "TPUReplicateMetadata":
			return false
		}
		callees := b.graph.Callees(node)
		if b.graph.IsPlainCall(node) && len(callees) == 0 || slices.ContainsFunc(callees, func(c *graph.Body) bool { return !b.canRun(c) }) {
			return false
		}
	}
	b.runnable[function] = true
	return true
}

func typesOf(args []*tfpb.OpDef_ArgDef) (types []tfpb.DataType) {
	for _, arg := range args {
		types = append(types, arg.GetType())
	}
	return types
}

// callOf describes a call of a function.
func callOf(name string, function *graph.Body, inputs []*graph.Value) graph.Spec {
	def := function.Function.GetSignature()
	attrs := map[string]*tfpb.AttrValue{
		"f":    tfpb.FuncAttr(function.Name()),
		"Tin":  tfpb.TypesAttr(typesOf(def.GetInputArg())),
		"Tout": tfpb.TypesAttr(typesOf(def.GetOutputArg())),
	}
	if function.Function.GetAttr()[graph.MustCompile].GetB() {
		attrs[graph.MustCompile] = tfpb.BoolAttr(true)
	}
	return graph.Spec{Name: name, Op: "StatefulPartitionedCall", Attrs: attrs, Inputs: inputs}
}
