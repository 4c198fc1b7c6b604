package mend

import (
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
)

// rebindVariables has the calls of the main body take the variables that the restore writes.
//
// Keras 3 exports each variable twice: functions capture one, and the checkpoint goes to the other.
// Python never sees that, since it binds a function's captures by the object graph.
func rebindVariables(g *graph.Graph) []Change {
	o := objectsOf(g)
	if len(o.GetConcreteFunctions()) == 0 {
		return nil
	}
	restoreTakes := map[*graph.Value]bool{}
	for _, v := range state.RestoreOp(g).Inputs() {
		restoreTakes[v] = true
	}
	var restored map[int32]*graph.Value
	var names []string
	named := map[int32]bool{}
	for _, call := range g.Main().Nodes() {
		captures := o.captures(calleeOf(call))
		first := len(call.Inputs()) - len(captures)
		for i := 0; first >= 0 && i < len(captures); i++ {
			id, old := captures[i], call.Input(first+i)
			if o.at(id).GetVariable() == nil || old.Node().Op() != "VarHandleOp" || restoreTakes[old] {
				continue
			}
			if restored == nil {
				restored = restoredHandles(g, o)
				for _, handle := range restored {
					restoreTakes[handle] = true
				}
			}
			handle := restored[id]
			if handle.Node().Op() != "VarHandleOp" || restoreTakes[old] {
				continue
			}
			call.SetInput(first+i, handle)
			if !named[id] {
				named[id], names = true, append(names, old.Node().Name())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []Change{{
		What:   "bound the signatures to the restored variables: " + listed(names),
		Reason: "they read copies that nothing restores, as when Keras 3 is saved with tf.saved_model.save",
	}}
}

// restoredHandles returns, for each variable or resource that the checkpoint holds, the handle that the restore writes.
func restoredHandles(g *graph.Graph, o *objects) map[int32]*graph.Value {
	handles, ambiguous := map[int32]*graph.Value{}, map[int32]bool{}
	for _, restore := range state.Restores(g) {
		id := o.ownerOf(restore.Key)
		isVariable := restore.Resource != nil && restore.Resource.Kind == state.Variable
		if restore.Handle == nil || isVariable && o.at(id).GetVariable() == nil || !isVariable && o.at(id).GetResource() == nil {
			continue
		}
		if restore.Slice != "" || handles[id] != nil && handles[id] != restore.Handle {
			ambiguous[id] = true
		}
		handles[id] = restore.Handle
	}
	for id := range ambiguous {
		delete(handles, id)
	}
	return handles
}
