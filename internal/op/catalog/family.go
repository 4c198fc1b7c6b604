package catalog

import "slices"

// Family is a set of ops with one origin and one policy.
type Family struct {
	// Name is the family's name in messages.
	Name string
	// Package is the Python package whose ops these are, or "".
	Package string
	// Prefix starts the names of its ops, or is "".
	Prefix string
	// OnDemand says that its ops are provided only to those who name them, and not by RegisterAll.
	OnDemand bool
	// Whole says that its ops pass one another data in a format that only their implementer knows, so a model must get
	// them all from one implementation. Conversion replaces all of them or none.
	Whole bool
}

// Private is the family of the ops that a program adds.
var Private = &Family{Name: "private"}

// Ops returns the family's ops, in order of name.
func (f *Family) Ops() []*Op {
	return slices.DeleteFunc(All(), func(op *Op) bool { return op.Family != f })
}

// Families returns the families that have ops, in order of their first op's name.
func Families() (families []*Family) {
	for _, op := range All() {
		if !slices.Contains(families, op.Family) {
			families = append(families, op.Family)
		}
	}
	return families
}
