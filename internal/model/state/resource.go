package state

import (
	"cmp"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Resource is something that a session keeps between calls. A Flow has one *Resource for each.
type Resource struct {
	Kind Kind
	// Name is the name under which the session keeps it, or else its node's.
	Name string
}

// Kind is a kind of resource.
type Kind uint8

// The kinds of resource.
const (
	// Variable is a resource variable, or a reference variable of TensorFlow 1.
	Variable Kind = iota
	// Table is a table that fails until it is initialised.
	Table
	// MutableTable is a table that starts empty.
	MutableTable
	// Other is any other resource, such as a custom op's.
	Other
)

// String returns "variable", "table" or "resource".
func (k Kind) String() string {
	return [...]string{Variable: "variable", Table: "table", MutableTable: "table", Other: "resource"}[k]
}

// resourceName tells resources apart: nodes that agree on it give handles to the same one.
type resourceName struct {
	Resource
	container string
}

// kindOf returns the kind of resource to which a value is a new handle, if it is one.
func kindOf(v *graph.Value) (Kind, bool) {
	switch n := v.Node(); strings.TrimSuffix(n.Op(), "V2") {
	case "VarHandleOp", "Variable":
		return Variable, true
	case "HashTable":
		return Table, true
	case "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable":
		return MutableTable, true
	case "", "Const", "ReadVariableOp", "Placeholder", graph.ArgOp:
		return 0, false
	default:
		// The op's definition may be unknown, but nearly every op that makes a resource has the attribute shared_name.
		return Other, n.Attr("shared_name") != nil || len(n.Inputs()) == 0 && v.Type() == tfpb.DataType_DT_RESOURCE
	}
}

// handle is a value that refers to a resource. The zero value refers to none.
type handle struct {
	resource *Resource
	// maker is the node that made it.
	maker *graph.Node
	// inMain is the value of the main body that the handle is or came from, or nil.
	inMain *graph.Value
}

// handleAt returns the handle that a value is.
func (f *Flow) handleAt(p place) (h handle) {
	// A reference variable stays a reference only through RefSwitch, RefEnter and RefIdentity. Any other op reads it.
	stillReference := true
	for p.value != nil && f.spend(1) {
		if p.frame == f.main {
			h.inMain = p.value
		}
		switch n := p.node(); {
		case passesReference(n):
			p = p.input(0)
			continue
		case n.Op() == "Switch" || n.Op() == "Enter":
			p = p.input(0)
		case n.IsLoop():
			p = p.input(p.value.Index())
		default:
			earlier := f.before(p)
			if earlier.value != nil {
				p = earlier
				break
			}
			kind, isHandle := kindOf(p.value)
			if !isHandle || n.IsReferenceVariable() && !stillReference {
				return handle{}
			}
			h.resource, h.maker = f.resourceOf(kind, n), n
			return h
		}
		stillReference = false
	}
	return handle{}
}

func passesReference(n *graph.Node) bool {
	return n.Op() == "RefSwitch" || n.Op() == "RefEnter" || n.Op() == "RefIdentity"
}

func (f *Flow) resourceOf(kind Kind, maker *graph.Node) *Resource {
	if resource := f.byMaker[maker]; resource != nil {
		return resource
	}
	name := resourceName{Resource{kind, cmp.Or(string(maker.Attr("shared_name").GetS()), maker.Name())}, string(maker.Attr("container").GetS())}
	if f.byName[name] == nil {
		f.byName[name] = &Resource{kind, name.Name}
	}
	f.byMaker[maker] = f.byName[name]
	return f.byName[name]
}
