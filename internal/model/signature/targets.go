package signature

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// targetsPrefix, followed by a signature's key, names the collection that SetTargets writes.
const targetsPrefix = "opbridge_targets/"

// Targets returns the nodes to run for a signature that has no outputs, and so names none itself.
// It returns nil for any other signature, and if it finds nothing to run.
func Targets(g *graph.Graph, key string) []string {
	def := g.Meta.GetSignatureDef()[key]
	if def == nil || len(def.GetOutputs()) > 0 {
		return nil
	}
	main := g.Main()
	if recorded := g.Meta.GetCollectionDef()[targetsPrefix+key].GetNodeList().GetValue(); len(recorded) > 0 {
		if slices.ContainsFunc(recorded, func(name string) bool { return main.Node(name) == nil }) {
			return nil
		}
		return slices.Clone(recorded)
	}
	// TensorFlow 2 exports a signature as one call, which reads all the inputs and is their only reader.
	if inputs := graph.TensorNames(def.GetInputs()); len(inputs) > 0 {
		if call := onlyReader(main, inputs); call != nil && call.IsPlainCall() {
			return []string{call.Name()}
		}
	}
	if function := savedFunction(g.Meta.GetObjectGraphDef(), key); function != "" {
		for _, node := range main.Defs() {
			if g.IsPlainCall(node) && (node.GetOp() == function || node.GetAttr()["f"].GetFunc().GetName() == function) {
				return []string{node.GetName()}
			}
		}
	}
	return nil
}

// SetTargets records in the model what Targets is to return for a signature.
func SetTargets(meta *tfpb.MetaGraphDef, key string, nodes ...string) {
	SetCollection(meta, targetsPrefix+key, nodes...)
}

// SetCollection sets a collection to a list of node names.
func SetCollection(meta *tfpb.MetaGraphDef, name string, nodes ...string) {
	if meta.CollectionDef == nil {
		meta.CollectionDef = map[string]*tfpb.CollectionDef{}
	}
	meta.CollectionDef[name] = &tfpb.CollectionDef{
		Kind: &tfpb.CollectionDef_NodeList_{NodeList: &tfpb.CollectionDef_NodeList{Value: nodes}},
	}
}

// onlyReader returns the node that reads some tensors, or nil unless there is just one.
func onlyReader(main *graph.Body, tensors []string) (reader *graph.Node) {
	for _, name := range tensors {
		value := main.Value(name)
		if value == nil {
			return nil
		}
		for _, use := range value.Uses() {
			if use.Kind != graph.Read {
				continue
			}
			if reader != nil && reader != use.Node {
				return nil
			}
			reader = use.Node
		}
	}
	return reader
}

// savedFunction returns the name of the function that Python calls for a signature, or "".
func savedFunction(objects *tfpb.SavedObjectGraph, key string) string {
	nodes := objects.GetNodes()
	child := func(parent *tfpb.SavedObject, name string) *tfpb.SavedObject {
		for _, edge := range parent.GetChildren() {
			if id := int(edge.GetNodeId()); edge.GetLocalName() == name && id >= 0 && id < len(nodes) {
				return nodes[id]
			}
		}
		return nil
	}
	if len(nodes) == 0 {
		return ""
	}
	return child(child(nodes[0], "signatures"), key).GetBareConcreteFunction().GetConcreteFunctionName()
}
