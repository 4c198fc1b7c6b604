package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// chooseGivenLibraries takes all those that the caller named, or only those with a required op.
func (p *planner) chooseGivenLibraries() {
	wanted := func(op string) bool { return !p.request.Required || p.wanted[op] }
	for _, lib := range p.offers.Given {
		refusal := p.consider(lib, wanted)
		if refusal == nil {
			continue
		}
		p.refused = append(p.refused, refusedSource{Warning: p.refuse(refusal, p.policy.Strict), origin: lib.Origin})
		if p.request.StandIn {
			p.want(p.eagerOpsOf(lib.Origin)...)
		}
	}
}

// eagerOpsOf names our ops that stand in for a package's, and that may be registered unasked.
func (p *planner) eagerOpsOf(pkg string) (names []string) {
	for name, op := range p.offers.Ops {
		if pkg != "" && op.Family.Package == pkg && !op.Family.OnDemand {
			names = append(names, name)
		}
	}
	return names
}

// refuse reports a refusal, and returns the plan's copy of it.
func (p *planner) refuse(refusal *abi.Warning, fatal bool) *abi.Warning {
	p.warn(refusal)
	reported := p.Warnings[len(p.Warnings)-1]
	if fatal {
		p.Failures = append(p.Failures, reported)
	}
	return reported
}

// consider plans to load a library if it is wanted and gets on with the rest. It returns any refusal.
func (p *planner) consider(lib *Library, wanted func(op string) bool) *abi.Warning {
	tried := lib.Files != nil
	switch {
	case lib.Refusal != nil:
		return lib.Refusal
	case slices.Contains(p.world.libraries, lib):
		p.caution(lib)
		return nil
	case lib.Kind != Foreign:
		if p.world.library(lib.Kind) == nil && slices.ContainsFunc(lib.Ops, wanted) {
			p.load(lib)
		}
		return nil
	case tried && len(lib.Ops) == 0 && lib.Named:
		return &abi.Warning{
			Code: abi.InvalidLibrary, Library: lib.Path, Message: lib.Path + " is a library, but registers no op or kernel",
			Remedy: "Give the library that holds the ops.",
		}
	case tried && !slices.ContainsFunc(lib.Ops, wanted):
		return nil
	}
	if refusal := p.findDuplicates(lib); refusal != nil {
		return refusal
	}
	for _, name := range lib.Ops {
		if op := p.offers.Ops[name]; op != nil && op.VendorLacksShapes && p.world.def(name) == nil && op.Fits(lib.def(name)) {
			p.Define = append(p.Define, op)
			p.world.define(name, op.Def)
		}
	}
	p.load(lib)
	return nil
}

func (p *planner) load(lib *Library) {
	p.Load = append(p.Load, lib)
	p.world.addLibrary(lib)
	p.caution(lib)
}

// caution reports what there is to know of a library, unless the plan has it already.
func (p *planner) caution(lib *Library) {
	for _, caution := range lib.Cautions {
		if !slices.ContainsFunc(p.Warnings, func(w *abi.Warning) bool { return w.Code == caution.Code && w.Library == caution.Library }) {
			p.warn(caution)
		}
	}
}

// findDuplicates refuses a library that has an op which someone else provides.
// TensorFlow would load it, and then fail every graph with that op.
func (p *planner) findDuplicates(lib *Library) *abi.Warning {
	var taken []string
	remedy := "Load only one of them. If their ops differ, serve their models from separate processes."
	for _, file := range p.world.newFiles(lib) {
		for _, def := range file.Defs {
			// Our own kernels give way, provided that the definition in place fits the library's.
			switch name := def.GetName(); {
			case p.world.def(name) == nil:
			case p.world.isOthers(name):
				taken = append(taken, name)
			case !p.offers.Ops[name].Accepts(def):
				taken = append(taken, name)
				remedy = "It defines the op differently from opbridge, so load it first: give it to RegisterAll with WithLibraries."
			}
		}
		for _, kernel := range file.Kernels {
			name := kernel.GetOp()
			collides := func(other *tfpb.KernelDef) bool { return kernels.Collide(kernel, other) }
			if slices.ContainsFunc(slices.Concat(p.world.facts.Kernels(name), p.world.addedKernels[name]), collides) {
				taken = append(taken, name)
			}
		}
	}
	if lib.Files == nil && !lib.Present {
		taken = lib.Mentions(p.hasForeignProvider)
	}
	if len(taken) == 0 {
		return nil
	}
	slices.Sort(taken)
	taken = slices.Compact(taken)
	return &abi.Warning{Code: abi.DuplicateOp, Library: lib.Path, Ops: taken, Remedy: remedy, Message: p.describeDuplicates(lib, taken)}
}

// hasForeignProvider reports whether a word is known to be an op of someone's library.
func (p *planner) hasForeignProvider(word string) bool {
	op := p.offers.Ops[word]
	return p.world.libraryWith(word) != nil || op != nil && op.Family != catalog.Private && len(p.world.othersKernels(word)) > 0
}
