package mend

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// runInitialisers makes the init op set up the tables and local variables that a signature needs and nothing sets.
// TensorFlow 1 lists their initialisers in collections, and Python runs those if an export names no init op.
func runInitialisers(g *graph.Graph) []Change {
	candidates := listedInitialisers(g)
	if len(candidates) == 0 {
		return nil
	}
	n := needsOf(g)
	var chosen []*graph.Node
	var names []string
	for _, candidate := range candidates {
		if len(n.lacking) == 0 {
			break
		}
		if set := n.metBy(candidate); len(set) > 0 {
			chosen = append(chosen, candidate)
			for _, resource := range set {
				names = append(names, resource.Name)
			}
		}
	}
	if len(chosen) == 0 || !n.flow.Complete() {
		return nil
	}
	if old := state.InitOp(g); old != nil {
		chosen = append(chosen, old)
	}
	setInitOp(g.Meta, g.Main().Add(graph.Spec{Name: namePrefix + "init", Op: "NoOp", After: chosen}).Name())
	return []Change{{
		What:   "had loading initialise " + listed(slices.Compact(names)),
		Reason: "the model's initialisers are in its collections, and not in an op that the loader runs",
	}}
}

// listedInitialisers returns the nodes that set up the tables and the variables which are not saved.
func listedInitialisers(g *graph.Graph) (nodes []*graph.Node) {
	collections := g.Meta.GetCollectionDef()
	names := slices.Clone(collections["table_initializer"].GetNodeList().GetValue())
	for _, variable := range collections["local_variables"].GetBytesList().GetValue() {
		const initializerName = 2 // in a VariableDef
		names = append(names, string(field(variable, initializerName)))
	}
	for _, name := range names {
		if n := g.Main().Node(name); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// field returns a string or a message from an encoded message, or nil.
func field(message []byte, number protowire.Number) []byte {
	for len(message) > 0 {
		found, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if found == number && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			return value
		}
		message = message[size:]
	}
	return nil
}

// needs tracks the resources that the signatures need loading to set.
type needs struct {
	flow       *state.Flow
	signatures int
	// lacking holds the resources that nothing sets, each with the number of signatures that use it.
	lacking map[*state.Resource]int
	// restored holds the resources that the restore sets, and written those that any part of loading sets.
	restored, written map[*state.Resource]bool
	// assets holds the nodes that the loader feeds with the paths of files.
	assets map[*graph.Node]bool
}

func needsOf(g *graph.Graph) *needs {
	keys := state.Signatures(g)
	n := &needs{
		flow: state.Follow(g), signatures: len(keys), assets: assetNodes(g),
		lacking: map[*state.Resource]int{}, restored: map[*state.Resource]bool{}, written: map[*state.Resource]bool{},
	}
	for _, a := range n.flow.Run(state.RestoreOp(g)) {
		if a.Action.MayWrite() {
			n.restored[a.Resource], n.written[a.Resource] = true, true
		}
	}
	for _, a := range n.flow.Run(state.InitOp(g)) {
		n.written[a.Resource] = n.written[a.Resource] || a.Action.MayWrite()
	}
	setByCalls := map[*state.Resource]bool{}
	for _, key := range keys {
		counted := map[*state.Resource]bool{}
		for _, a := range n.flow.Signature(key) {
			switch {
			case a.Action == state.Set:
				setByCalls[a.Resource] = true
			// A model that tests whether a variable is initialised may cope with it not being.
			case a.Action == state.Check && a.Resource.Kind == state.Variable:
				setByCalls[a.Resource] = true
			case !n.written[a.Resource] && !counted[a.Resource]:
				counted[a.Resource] = true
				n.lacking[a.Resource]++
			}
		}
	}
	for resource := range setByCalls {
		delete(n.lacking, resource)
	}
	return n
}

func assetNodes(g *graph.Graph) map[*graph.Node]bool {
	nodes := map[*graph.Node]bool{}
	for _, asset := range modelfile.Assets(g.Meta) {
		nodes[g.Main().Node(asset.GetTensorInfo().GetName())] = true
	}
	return nodes
}

// metBy returns the lacking resources that an initialiser sets, and marks them as set.
// It returns nil if running the initialiser could do harm.
func (n *needs) metBy(initialiser *graph.Node) (set []*state.Resource) {
	everyoneNeeds := false
	accesses := n.flow.Run(initialiser)
	for _, a := range accesses {
		switch {
		case a.Action.MayWrite() && n.written[a.Resource]:
			return nil
		// The initialiser may depend only on restored resources, since nothing else is sure to be set before it runs.
		case !n.restored[a.Resource] && (a.Action == state.Read || a.Resource.Kind == state.Variable && a.Action != state.Set):
			return nil
		case a.Action.MayWrite() && n.lacking[a.Resource] > 0:
			set, everyoneNeeds = append(set, a.Resource), everyoneNeeds || n.lacking[a.Resource] == n.signatures
		}
	}
	for _, node := range n.flow.Needs(initialiser) {
		switch node.Op() {
		case "Placeholder", "PlaceholderV2":
			if !n.assets[node] {
				return nil
			}
		// A file that is not an asset may be absent, which would fail the whole load. Risk that
		// only if no signature works without it.
		case "InitializeTableFromTextFile", "InitializeTableFromTextFileV2":
			if !n.assets[node.Input(1).Node()] && !everyoneNeeds {
				return nil
			}
		}
	}
	// Mark the resources as written, so that no second initialiser is chosen to race with this one.
	for _, resource := range set {
		n.written[resource] = true
		delete(n.lacking, resource)
	}
	return set
}

// setInitOp makes name the init op. It always sets the init signature, which the loader
// reads first, and updates any init collection too.
func setInitOp(meta *tfpb.MetaGraphDef, name string) {
	if meta.SignatureDef == nil {
		meta.SignatureDef = map[string]*tfpb.SignatureDef{}
	}
	meta.SignatureDef[state.InitSignature] = &tfpb.SignatureDef{
		Outputs: map[string]*tfpb.TensorInfo{state.InitSignature: {Encoding: &tfpb.TensorInfo_Name{Name: name}}},
	}
	for _, key := range state.InitCollections {
		if list := meta.GetCollectionDef()[key].GetNodeList(); list != nil {
			list.Value = []string{name}
		}
	}
}
