package prepare

import (
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

var hubModule = abi.Warning{
	Code:    abi.HubModule,
	Message: "this is a module of TensorFlow 1's Hub: it would load, but its variables and tables would never be set",
	Remedy:  "Load it in Python with tensorflow_hub.load, and export that with tf.saved_model.save.",
}

var noSignature = abi.Warning{
	Code: abi.NoSignature, Message: "the model has no signature to call, and no saved function that takes tensors",
	Remedy: "Export it with one, as in tf.saved_model.save(model, DIR, signatures=FUNCTION).",
}

// flawsOf returns the faults that keep a mended graph from running, whatever the runtime.
func flawsOf(g *graph.Graph, signatures []string, unset []state.Fault) []plan.Flaw {
	// A binding can call a graph of TensorFlow 1 by the names of its tensors.
	if len(signatures) == 0 && g.Meta.GetObjectGraphDef() != nil {
		return []plan.Flaw{{Warning: noSignature}}
	}
	return unsetState(unset)
}

// unsetState groups the unset variables and tables by the signatures that read them, and returns one flaw for each group.
func unsetState(faults []state.Fault) (flaws []plan.Flaw) {
	var first []state.Resource
	var others []int
	for _, fault := range faults {
		i := slices.IndexFunc(flaws, func(flaw plan.Flaw) bool { return slices.Equal(flaw.Stops, fault.Signatures) })
		if i >= 0 {
			others[i]++
			continue
		}
		flaws, first, others = append(flaws, plan.Flaw{Stops: fault.Signatures}), append(first, fault.Resource), append(others, 0)
	}
	for i := range flaws {
		message := fmt.Sprintf("the model reads the %s %s, which neither its checkpoint nor its initialisers set", first[i].Kind, first[i].Name)
		if others[i] > 0 {
			message += fmt.Sprintf(", and %d more like it", others[i])
		}
		flaws[i].Warning = abi.Warning{
			Code: abi.UnsetState, Message: message,
			Remedy: "Export the model again, with each variable and table as an attribute of the saved object or, in TensorFlow 1, in the saver or the main op.",
		}
	}
	return flaws
}

// needsHub reports whether a module's graph has state that only Hub's own loader would set up.
func needsHub(meta *tfpb.MetaGraphDef) bool {
	tables := meta.GetCollectionDef()["table_initializer"].GetNodeList().GetValue()
	return meta.GetSaverDef() == nil && (hasVariables(meta) || len(tables) > 0)
}

func hasVariables(meta *tfpb.MetaGraphDef) bool {
	return slices.ContainsFunc(meta.GetGraphDef().GetNode(), func(node *tfpb.NodeDef) bool {
		return node.GetOp() == "VarHandleOp" || node.GetOp() == "VariableV2" || node.GetOp() == "Variable"
	})
}
