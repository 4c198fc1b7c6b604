package graph

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// mention is a use that holds a name, and is no edge. Its value is nil if it is of a node as a whole.
type mention struct {
	Use
	value *Value
}

// mentions returns those of a node. They are read for the whole body when first needed, and again after a Commit.
func (n *Node) mentions() []mention {
	l := n.body.links
	if l.mentions == nil {
		n.body.readMentions()
	}
	all := l.mentions[n]
	if gone := func(m mention) bool { return m.Node != nil && !m.Node.Exists() }; slices.ContainsFunc(all, gone) {
		all = slices.DeleteFunc(all, gone)
		l.mentions[n] = all
	}
	return all
}

const (
	colocationAttr   = "_class"
	colocationPrefix = "loc:@"
)

func (b *Body) readMentions() {
	l := b.links
	l.mentions = map[*Node][]mention{}
	note := func(use Use, names ...string) {
		for _, text := range names {
			name, at := parseInput(text)
			if n := l.byName[name]; n != nil && text != "" {
				m := mention{Use: use}
				if use.Kind != Colocated && at.name == "" && at.number != unnumbered {
					m.value = n.Output(at.number)
				}
				l.mentions[n] = append(l.mentions[n], m)
			}
		}
	}
	for _, n := range b.Nodes() {
		for _, with := range n.Attr(colocationAttr).GetList().GetS() {
			note(Use{Kind: Colocated, Node: n}, strings.TrimPrefix(string(with), colocationPrefix))
		}
	}
	meta := b.graph.Meta
	if b.Function == nil {
		note(Use{Kind: Fed}, fedNames(meta)...)
		note(Use{Kind: Named}, otherNames(meta)...)
		return
	}
	for _, object := range meta.GetObjectGraphDef().GetNodes() {
		if captured := object.GetCapturedTensor(); captured != nil && captured.GetConcreteFunction() == b.Name() {
			note(Use{Kind: Named}, captured.GetName())
		}
	}
}

// fedNames returns the tensors of the main body that a caller or the loader may supply.
func fedNames(meta *tfpb.MetaGraphDef) []string {
	names := []string{meta.GetSaverDef().GetFilenameTensorName()}
	for _, signature := range meta.GetSignatureDef() {
		names = append(names, TensorNames(signature.GetInputs())...)
	}
	for _, asset := range meta.GetAssetFileDef() {
		names = append(names, asset.GetTensorInfo().GetName())
	}
	// TensorFlow 1 lists its assets in a collection. Any string of a record may be the tensor's name.
	for _, asset := range meta.GetCollectionDef()["saved_model_assets"].GetAnyList().GetValue() {
		names = appendStrings(names, asset.GetValue(), maxNesting)
	}
	return names
}

// otherNames returns the nodes and tensors of the main body that anything else names, among other words.
func otherNames(meta *tfpb.MetaGraphDef) []string {
	names := []string{meta.GetSaverDef().GetSaveTensorName(), meta.GetSaverDef().GetRestoreOpName()}
	for _, signature := range meta.GetSignatureDef() {
		names = append(names, TensorNames(signature.GetOutputs())...)
	}
	for _, collection := range meta.GetCollectionDef() {
		names = append(names, collection.GetNodeList().GetValue()...)
		for _, message := range collection.GetBytesList().GetValue() {
			names = appendStrings(names, message, maxNesting)
		}
		for _, message := range collection.GetAnyList().GetValue() {
			names = appendStrings(names, message.GetValue(), maxNesting)
		}
	}
	for _, object := range meta.GetObjectGraphDef().GetNodes() {
		if constant := object.GetConstant(); constant != nil {
			names = append(names, constant.GetOperation())
		}
	}
	return names
}

// TensorNames returns the tensors of a signature's inputs or outputs, with the parts of sparse and composite ones.
func TensorNames(infos map[string]*tfpb.TensorInfo) (names []string) {
	for queue := slices.Collect(maps.Values(infos)); len(queue) > 0; queue = queue[1:] {
		info, sparse := queue[0], queue[0].GetCooSparse()
		names = append(names, info.GetName(), sparse.GetIndicesTensorName(), sparse.GetValuesTensorName(), sparse.GetDenseShapeTensorName())
		queue = append(queue, info.GetCompositeTensor().GetComponents()...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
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
