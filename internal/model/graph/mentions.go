package graph

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// mention is a use by name and not by edge, such as a signature's or a colocation's. value is nil if it names the whole node.
type mention struct {
	Use
	value *Value
}

// mentions holds the mentions of one body's nodes.
type mentions struct {
	of        map[*Node][]mention
	fedNodes  map[*Node]bool
	fedValues map[*Value]bool
}

func (n *Node) mentions() []mention { return n.body.mentioned().of[n] }

// mentioned returns a body's mentions. They are read when they are first needed, and again after a Commit.
func (b *Body) mentioned() *mentions {
	l := b.linked()
	if l.mentions != nil {
		return l.mentions
	}
	m := &mentions{map[*Node][]mention{}, map[*Node]bool{}, map[*Value]bool{}}
	for _, n := range b.Nodes() {
		for _, with := range n.colocatedWith() {
			m.of[with] = append(m.of[with], mention{Use: Use{Kind: Colocated, Node: n}})
		}
	}
	if b.Function == nil {
		m.add(l, Fed, fedNames(b.graph.Meta))
		m.add(l, Named, otherNames(b.graph.Meta))
	} else {
		m.add(l, Named, b.graph.capturedNames(b.Name()))
	}
	l.mentions = m
	return m
}

func (m *mentions) add(l *links, kind UseKind, names []string) {
	for _, text := range names {
		name, at := parseInput(text)
		n := l.byName[name]
		if n == nil || text == "" {
			continue
		}
		var value *Value
		if at.name == "" && at.number != unnumbered {
			value = n.Output(at.number)
		}
		m.of[n] = append(m.of[n], mention{Use{Kind: kind}, value})
		if kind == Fed {
			m.fedNodes[n], m.fedValues[value] = true, true
		}
	}
}

// forget drops the colocation requests that n makes. m may be nil.
func (m *mentions) forget(n *Node) {
	if m == nil {
		return
	}
	for _, with := range n.colocatedWith() {
		m.of[with] = slices.DeleteFunc(m.of[with], func(other mention) bool { return other.Node == n })
	}
}

const (
	colocationAttr   = "_class"
	colocationPrefix = "loc:@"
)

// colocatedWith returns the nodes whose device it asks to share.
func (n *Node) colocatedWith() (nodes []*Node) {
	for _, name := range n.Attr(colocationAttr).GetList().GetS() {
		if with := n.body.links.byName[strings.TrimPrefix(string(name), colocationPrefix)]; with != nil {
			nodes = append(nodes, with)
		}
	}
	return nodes
}

// capturedNames returns the tensors of a function that the object graph names.
func (g *Graph) capturedNames(function string) []string {
	if g.captured == nil {
		g.captured = map[string][]string{}
		for _, object := range g.Meta.GetObjectGraphDef().GetNodes() {
			if tensor := object.GetCapturedTensor(); tensor != nil {
				g.captured[tensor.GetConcreteFunction()] = append(g.captured[tensor.GetConcreteFunction()], tensor.GetName())
			}
		}
	}
	return g.captured[function]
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

// otherNames returns the names in signature outputs, the saver, collections and the object
// graph. It takes every string from a collection's records, so some of the results name no node.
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

// appendStrings appends each field that could be a string, nested ones included, of an
// encoded protobuf message of unknown type.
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
