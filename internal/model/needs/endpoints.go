package needs

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Endpoints returns the tensors of the main body that a caller may feed, and the nodes
// and tensors that anything else outside it names. The latter may hold other words too.
func Endpoints(meta *tfpb.MetaGraphDef) (fed, named []string) {
	for _, step := range entriesOf(meta, signaturesOf(meta)) {
		fed, named = append(fed, step.feeds...), append(named, step.fetches...)
	}
	named = append(named, meta.GetSaverDef().GetSaveTensorName())
	named = append(named, graph.TensorNames(meta.GetSignatureDef()[trainSignature].GetOutputs())...)
	for _, collection := range meta.GetCollectionDef() {
		named = append(named, collection.GetNodeList().GetValue()...)
		for _, message := range collection.GetBytesList().GetValue() {
			named = appendStrings(named, message, maxNesting)
		}
	}
	return fed, named
}

// maxNesting is deep enough for TensorFlow 1's records of nested loops.
const maxNesting = 16

// appendStrings adds the fields of an encoded message of any type that may be strings.
func appendStrings(all []string, message []byte, depth int) []string {
	for len(message) > 0 && depth > 0 {
		_, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			field, _ := protowire.ConsumeBytes(message[tag:])
			all = appendStrings(append(all, string(field)), field, depth-1)
		}
		message = message[size:]
	}
	return all
}
