package state

import (
	"cmp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// Fault is a variable or a table that is read, and that nothing sets.
type Fault struct {
	Resource
	// Signatures holds the sorted keys of the signatures that fail on the resource at every call.
	Signatures []string
}

// Unset returns the variables and tables that a signature is certain to read, and that nothing can have set:
// not the restore, the init op, or any signature. They are in order of name. Doubtful cases are left out.
func Unset(g *graph.Graph) []Fault {
	f, keys := Follow(g), Signatures(g)
	maybeSet := map[*Resource]bool{}
	for _, a := range slices.Concat(f.Run(RestoreOp(g)), f.Run(InitOp(g))) {
		maybeSet[a.Resource] = maybeSet[a.Resource] || a.Action != Read
	}
	readers := map[*Resource][]string{}
	for _, key := range keys {
		s := f.stepOf(key)
		accesses := slices.DeleteFunc(f.accesses(s), func(a Access) bool { return maybeSet[a.Resource] || a.Resource.Kind > Table })
		if len(accesses) == 0 {
			continue
		}
		certain, reads := f.certain(s), map[*Resource][]site{}
		for _, a := range accesses {
			if (a.Action == Read || a.Action == Update) && certain[a.site()] {
				reads[a.Resource] = append(reads[a.Resource], a.site())
			}
		}
		for resource := range reads {
			readers[resource] = append(readers[resource], key)
		}
		for _, a := range accesses {
			if a.Action == Check || a.Action == Unknown || a.Action == Set && !f.waitsForAny(a.site(), reads[a.Resource]) {
				maybeSet[a.Resource] = true
			}
		}
	}
	var faults []Fault
	for resource, keys := range readers {
		if !maybeSet[resource] && f.Complete() {
			faults = append(faults, Fault{*resource, keys})
		}
	}
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), slices.Compare(a.Signatures, b.Signatures))
	})
	return faults
}

// NeedsCheckpoint returns the resources that the model uses and that get their first value only from the restore,
// in order of name. If there is none, the model runs as well without its checkpoint.
func NeedsCheckpoint(g *graph.Graph) (needed []Resource) {
	f, restored := Follow(g), map[*Resource]bool{}
	for _, a := range f.Run(RestoreOp(g)) {
		if a.Action.MayWrite() {
			restored[a.Resource] = true
		}
	}
	accesses := f.Run(InitOp(g))
	for _, a := range accesses {
		if a.Action == Set {
			delete(restored, a.Resource)
		}
	}
	if len(restored) == 0 {
		return nil
	}
	keys := Signatures(g)
	for _, key := range keys {
		accesses = append(accesses, f.Signature(key)...)
	}
	used := map[*Resource]bool{}
	for _, a := range accesses {
		used[a.Resource] = used[a.Resource] || a.Action != Set
	}
	for resource := range restored {
		// Assume that the resource is used if the analysis hit its limit, or if there are no
		// signatures, so that any node may be run.
		if used[resource] || !f.Complete() || len(keys) == 0 {
			needed = append(needed, *resource)
		}
	}
	slices.SortFunc(needed, func(a, b Resource) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) })
	return needed
}
