package prepare

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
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

// flawsOf returns what stops a mended graph on any runtime.
func flawsOf(g *graph.Graph, signatures []string) []plan.Flaw {
	// A binding can call a graph of TensorFlow 1 by the names of its tensors.
	if len(signatures) == 0 && g.Meta.GetObjectGraphDef() != nil {
		return []plan.Flaw{{Warning: noSignature}}
	}
	return nil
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

func mended(*graph.Graph) []plan.Rewrite { return nil }
