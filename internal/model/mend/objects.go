package mend

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// objects is a model's object graph: the Python objects that were saved, by number. The root is 0.
type objects struct {
	*tfpb.SavedObjectGraph
	// edges is nil until follow needs it.
	edges map[edge]int32
}

// edge is a reference from an object to its child, or from an optimiser to its slot for a variable.
type edge struct {
	from     int32
	name     string
	variable int32
}

// none is the number of no object.
const none = -1

func objectsOf(g *graph.Graph) *objects {
	return &objects{SavedObjectGraph: g.Meta.GetObjectGraphDef()}
}

// at returns an object, or nil.
func (o *objects) at(id int32) *tfpb.SavedObject {
	if id < 0 || int(id) >= len(o.GetNodes()) {
		return nil
	}
	return o.GetNodes()[id]
}

// follow returns the object at the end of an edge, or none.
func (o *objects) follow(e edge) int32 {
	if o.edges == nil {
		o.edges = map[edge]int32{}
		for id, object := range o.GetNodes() {
			for _, child := range object.GetChildren() {
				o.edges[edge{int32(id), child.GetLocalName(), none}] = child.GetNodeId()
			}
			for _, slot := range object.GetSlotVariables() {
				o.edges[edge{int32(id), slot.GetSlotName(), slot.GetOriginalVariableNodeId()}] = slot.GetSlotVariableNodeId()
			}
		}
	}
	if to, ok := o.edges[e]; ok && o.at(to) != nil {
		return to
	}
	return none
}

// unescapeName undoes the escaping of "." and "/" in one component of a checkpoint key.
var unescapeName = strings.NewReplacer("..", ".", ".S", "/").Replace

// ownerOf returns the object whose state a checkpoint keeps under a key, or none. A key is the path to the object,
// as in "layer/kernel/.ATTRIBUTES/VARIABLE_VALUE". A slot's path is "layer/kernel/.OPTIMIZER_SLOT/optimizer/m".
func (o *objects) ownerOf(key string) int32 {
	path, _, ok := strings.Cut(key, "/.ATTRIBUTES/")
	if !ok {
		return none
	}
	path, slot, isSlot := strings.Cut(path, "/.OPTIMIZER_SLOT/")
	owner := o.find(path)
	if !isSlot || owner == none {
		return owner
	}
	last := strings.LastIndexByte(slot, '/')
	return o.follow(edge{o.find(slot[:max(last, 0)]), unescapeName(slot[last+1:]), owner})
}

func (o *objects) find(path string) (id int32) {
	if path == "" {
		return 0
	}
	for name := range strings.SplitSeq(path, "/") {
		id = o.follow(edge{id, unescapeName(name), none})
	}
	return id
}

// tracesOf returns the names of the functions in the graph that stand for a saved function.
func tracesOf(object *tfpb.SavedObject) []string {
	if bare := object.GetBareConcreteFunction(); bare != nil {
		return []string{bare.GetConcreteFunctionName()}
	}
	return object.GetFunction().GetConcreteFunctions()
}

// method returns the trace of one of a resource's own functions, or "".
func (o *objects) method(resource int32, name string) string {
	if traces := tracesOf(o.at(o.follow(edge{resource, name, none}))); len(traces) == 1 {
		return traces[0]
	}
	return ""
}

// captures returns the objects that a trace takes as its last arguments.
func (o *objects) captures(trace string) []int32 {
	return o.GetConcreteFunctions()[trace].GetBoundInputs()
}

// calleeOf returns the name of the function that a node does nothing but call, or "".
func calleeOf(n *graph.Node) string {
	switch {
	case !n.IsPlainCall():
		return ""
	case n.Attr("f") != nil:
		return n.Attr("f").GetFunc().GetName()
	}
	return n.Op()
}
