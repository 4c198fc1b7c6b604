package needs

import (
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// These signatures name ops for the loader and the trainer to run, not ways to call the model.
const (
	initSignature  = "__saved_model_init_op"
	trainSignature = "__saved_model_train_op"
)

func signaturesOf(meta *tfpb.MetaGraphDef) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(meta.GetSignatureDef())), func(key string) bool {
		return key == initSignature || key == trainSignature
	})
}

// step is one call of a session.
type step struct {
	entry          Entry
	feeds, fetches []string
}

// entriesOf returns the calls that loading a graph and serving it make, in order of entry.
func entriesOf(meta *tfpb.MetaGraphDef, signatures []string) []step {
	start := step{entry: Always, fetches: slices.Concat(
		[]string{meta.GetSaverDef().GetRestoreOpName()},
		graph.TensorNames(meta.GetSignatureDef()[initSignature].GetOutputs()),
		meta.GetCollectionDef()["saved_model_main_op"].GetNodeList().GetValue(),
		meta.GetCollectionDef()["legacy_init_op"].GetNodeList().GetValue(),
	)}
	if len(signatures) == 0 {
		for _, node := range meta.GetGraphDef().GetNode() {
			start.fetches = append(start.fetches, node.GetName())
		}
	}
	steps := []step{start}
	for i, key := range signatures {
		signature := meta.GetSignatureDef()[key]
		steps = append(steps, step{Entry(i), graph.TensorNames(signature.GetInputs()), graph.TensorNames(signature.GetOutputs())})
	}
	return steps
}
