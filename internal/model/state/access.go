package state

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// Access is one thing that a node may do with a resource.
type Access struct {
	Resource *Resource
	Action   Action

	in   *frame
	node *graph.Node
}

// Action is what a node does with a resource.
type Action uint8

// The actions.
const (
	// Read fails, or finds a mutable table empty, unless something has set the resource.
	Read Action = iota
	// Update reads the resource and changes it.
	Update
	// Set replaces the resource's whole value, whether or not it had one.
	Set
	// Check asks about the resource in a way that may work before it is set.
	Check
	// Unknown may do any of those: the op is not known, or the handle goes where it cannot be followed.
	Unknown
)

// MayWrite reports whether the resource may be different afterwards.
func (a Action) MayWrite() bool { return a != Read && a != Check }

// actionOf returns what an op does with a handle that is its first input.
func actionOf(op string) Action {
	switch strings.TrimSuffix(op, "V2") {
	case "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "LookupTableFind":
		return Read
	case "AssignAddVariableOp", "AssignSubVariableOp", "ResourceStridedSliceAssign", "ResourceCountUpTo", "LookupTableInsert", "LookupTableRemove":
		return Update
	case "AssignVariableOp", "Assign", "LookupTableImport", "InitializeTable", "InitializeTableFromTextFile", "InitializeTableFromDataset":
		return Set
	case "VarIsInitializedOp", "IsVariableInitialized", "VariableShape", "DisableCopyOnRead", "LookupTableSize", "LookupTableExport":
		return Check
	}
	if strings.HasPrefix(op, "ResourceScatter") || isOptimiser(op) {
		return Update
	}
	return Unknown
}

func isOptimiser(op string) bool {
	return strings.HasPrefix(op, "ResourceApply") || strings.HasPrefix(op, "ResourceSparseApply")
}

// actionOnReference returns what a node does with an input that is a reference variable.
func actionOnReference(n *graph.Node, input int) Action {
	if action := actionOf(n.Op()); input == 0 && action != Unknown {
		return action
	}
	def := n.Definition()
	args := def.GetInputArg()
	switch {
	case n.Op() == "Assign":
		return Read
	case def == nil || def.GetAllowsUninitializedInput() || strings.HasPrefix(n.Op(), "Ref"):
		return Unknown
	case input < len(args) && args[input].GetIsRef():
		return Update
	}
	return Read
}

// passesHandles reports whether a node only hands its inputs to other nodes, where they can be followed.
func (f *Flow) passesHandles(in *frame, n *graph.Node) bool {
	switch n.Op() {
	case "Identity", "IdentityN", "Switch", "Enter":
		return true
	}
	return (n.IsLoop() || isBranch(n)) && len(f.calleesOf(n)) > 0 || f.enterPlainCall(in, n) != nil
}

// accessesBy appends to all the accesses that n makes through its inputs.
func (f *Flow) accessesBy(all []Access, in *frame, n *graph.Node) []Access {
	if passesReference(n) {
		return all
	}
	passes := f.passesHandles(in, n)
	for i, v := range n.Inputs() {
		if passes && in != f.main {
			break // Only the main body can have reference variables, and other handles are just passed on.
		}
		switch h := f.handleAt(place{in, v}); {
		case h.resource == nil:
		case h.maker.IsReferenceVariable():
			all = append(all, Access{h.resource, actionOnReference(n, i), in, n})
		case passes:
		case i == 0 || isOptimiser(n.Op()):
			all = append(all, Access{h.resource, actionOf(n.Op()), in, n})
		default:
			all = append(all, Access{h.resource, Unknown, in, n})
		}
	}
	return all
}

// escapesFrom appends an Unknown access for each handle that a branch or loop returns,
// since it is not followed from there. A handle that a loop passes on unchanged is exempt.
func (f *Flow) escapesFrom(all []Access, in *frame, n *graph.Node) []Access {
	for _, callee := range f.calleesOf(n) {
		if n.IsLoop() && callee.Name() != n.Attr("body").GetFunc().GetName() {
			continue
		}
		inner := f.enter(in, n, callee)
		for i := range inner.results {
			if h := f.handleAt(inner.result(i)); h.resource != nil && (!n.IsLoop() || h.resource != f.handleAt(inner.argument(i)).resource) {
				all = append(all, Access{h.resource, Unknown, in, n})
			}
		}
	}
	return all
}

// accesses returns all that a step may do with resources.
func (f *Flow) accesses(s step) (all []Access) {
	for _, v := range s.fetches {
		if n := v.Node(); n.IsReferenceVariable() && !s.feeds[v] {
			all = append(all, Access{f.resourceOf(Variable, n), Read, f.main, n})
		}
	}
	f.visit(s, func(in *frame, n *graph.Node) {
		all = f.accessesBy(all, in, n)
		if n.IsLoop() || isBranch(n) {
			all = f.escapesFrom(all, in, n)
		}
	})
	return all
}
