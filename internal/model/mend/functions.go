package mend

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// savedFunction is a function that a user of the model would call, and the name for its signature.
type savedFunction struct {
	name   string
	object *tfpb.SavedObject
}

// plumbing holds the children that TensorFlow and Keras add to objects for their own use.
var plumbing = map[string]bool{
	"_create_resource": true, "_initialize": true, "_destroy_resource": true, "_self_saveable_object_factories": true,
	"keras_api": true, "regularization_losses": true, "layer_regularization_losses": true,
	"call_and_return_all_conditional_losses": true, "call_and_return_conditional_losses": true, "activity_regularizer_fn": true,
}

// kerasSignature is the function that Keras would export if its model were the root. Keras 3 saves no other.
const kerasSignature = "_default_save_signature"

// maxPath keeps the names of a deep object graph from taking memory as the square of its size.
const maxPath = 512

// savedFunctions returns the functions of the objects, nearest the root first. Each object is named by its shortest path.
func (o *objects) savedFunctions() (functions []savedFunction) {
	if root := o.at(0); len(tracesOf(root)) > 0 {
		return []savedFunction{{signature.Default, root}}
	}
	type visit struct {
		id     int32
		prefix string
		// inKeras says that the object is inside a Keras model or layer. isPart says that it
		// is, and is not itself a named model.
		inKeras, isPart bool
	}
	var lastResort []savedFunction
	seen := map[int32]bool{0: true}
	for queue := []visit{{}}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		isKeras := strings.HasPrefix(o.at(parent.id).GetUserObject().GetIdentifier(), "_tf_keras") ||
			o.follow(edge{parent.id, kerasSignature, none}) != none
		for _, reference := range o.at(parent.id).GetChildren() {
			id, name := reference.GetNodeId(), reference.GetLocalName()
			switch child := o.at(id); {
			case plumbing[name] || len(parent.prefix)+len(name) > maxPath:
			case child.GetFunction() == nil && child.GetBareConcreteFunction() == nil:
				if !seen[id] {
					inKeras := parent.inKeras || isKeras
					isPart := inKeras && !isNamedModel(name, child)
					seen[id], queue = true, append(queue, visit{id, parent.prefix + name + ".", inKeras, isPart})
				}
			case name == kerasSignature:
				if !parent.inKeras {
					lastResort = append(lastResort, savedFunction{parent.prefix + name, child})
				}
			case name == "__call__" && parent.id == 0:
				functions = append(functions, savedFunction{signature.Default, child})
			// Skip the __call__ that Keras 2 saves for every layer. Each would add to the load time, and few are wanted.
			case name != "__call__" || !parent.isPart:
				functions = append(functions, savedFunction{parent.prefix + name, child})
			}
		}
	}
	if !slices.ContainsFunc(functions, func(f savedFunction) bool { return len(tracesOf(f.object)) > 0 }) {
		return lastResort
	}
	return functions
}

// isNamedModel reports whether a child is a Keras 2 model that its parent holds by a name, such as "encoder".
func isNamedModel(name string, child *tfpb.SavedObject) bool {
	switch child.GetUserObject().GetIdentifier() {
	case "_tf_keras_model", "_tf_keras_network", "_tf_keras_sequential":
		return !strings.HasPrefix(name, "layer-") && !strings.HasPrefix(name, "layer_with_weights-")
	}
	return false
}
