package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
)

// chooseKernels makes sure that each of our ops in the rewritten graph has a CPU kernel for all its types.
func (p *planner) chooseKernels() {
	p.standInForStaleLibrary()
	names := p.toRegister()
	if p.refuseStaleKernels(names) {
		return
	}
	var problems []*abi.Warning
	if p.policy.Native && len(names) > 0 {
		problems = p.chooseOurLibraries(names)
	}
	// notNative holds the names that should have a native kernel, and do not.
	var notNative []string
	for _, name := range names {
		op := p.offers.Ops[name]
		if op.Family == catalog.Private && p.world.isStock(name) {
			p.warn(&abi.Warning{
				Code: abi.DuplicateOp, Ops: []string{name}, Remedy: "If it is another op, give it another name, such as Team>" + name + ".",
				Message: fmt.Sprintf("the private op %s has the name of a stock op, and TensorFlow's own kernels run in its place", name),
			})
		}
		if !p.lacksKernels(name) {
			continue
		}
		if op.Native && p.policy.Native {
			notNative = append(notNative, name)
		}
		if !op.Native || p.policy.Fallback {
			p.chooseGoKernels(name, problems)
		}
	}
	p.reportLibraryProblems(problems, notNative)
	p.excuseStaleLibraries()
}

// toRegister names our ops that the graph will hold once it is rewritten.
func (p *planner) toRegister() []string {
	names := map[string]bool{}
	var add func(s *served)
	add = func(s *served) {
		if s == nil || s.form == nil || names[s.name] || s.op.RewriteOnly && p.world.isOthers(s.name) {
			return
		}
		names[s.name] = true
		for name := range s.nested {
			add(p.served[name])
		}
	}
	for name, s := range p.served {
		replacement, spliced := p.Passes.Splice[name]
		switch asked := p.request.Model == nil || p.request.Model.Ops[name] > 0 || p.mayBeAdded(s) || p.servesJoinedTokenizers(s); {
		case !asked:
		case !spliced || replacement.OnlyCompiled:
			add(s)
		default:
			for name := range s.nested {
				add(p.served[name])
			}
		}
	}
	return slices.DeleteFunc(sortedKeys(names), func(name string) bool { return p.offers.Ops[name].RewriteOnly })
}

// lacksKernels reports whether a name is ours to provide, and has types with neither a native nor a foreign kernel.
func (p *planner) lacksKernels(name string) bool {
	op := p.offers.Ops[name]
	return p.world.acceptsOurKernels(name, op) && !kernels.Cover(p.world.kernels(name), op.Kernels(name, catalog.NativePriority))
}

// chooseOurLibraries takes our library if some op needs it, and its GPU kernels. It
// returns the problems that may leave an op without a native kernel.
func (p *planner) chooseOurLibraries(names []string) []*abi.Warning {
	needed := slices.ContainsFunc(names, func(name string) bool { return p.offers.Ops[name].Native && p.lacksKernels(name) })
	lib, problems := p.offers.Native(needed && p.world.library(Native) == nil)
	if lib != nil && !lib.Present && p.world.library(Native) == nil {
		p.Load = append(p.Load, lib)
		p.world.addLibrary(lib)
	}
	lib = p.world.library(Native)
	if lib != nil {
		p.caution(lib)
	}
	// The ops work without GPU kernels, so a refused CUDA library is only a warning. It is a failure if the program has
	// loaded that library itself, since its kernels would then run in spite of the refusal.
	if cuda := p.world.library(CUDA); cuda != nil {
		p.caution(cuda)
	} else if cuda := p.offers.CUDA(lib); cuda != nil && cuda.Refusal != nil {
		_ = p.refuse(cuda.Refusal, cuda.Present && p.world.gpus() > 0 && slices.ContainsFunc(names, cuda.has))
	} else if cuda != nil {
		p.load(cuda)
	}
	return problems
}

func (p *planner) chooseGoKernels(name string, problems []*abi.Warning) {
	op, facts := p.offers.Ops[name], p.world.facts
	if p.world.hasKernel(name, catalog.GoPriority) {
		return
	}
	if facts.GoLacks != nil {
		if len(p.unprovided) == 0 {
			p.Failures = append(p.Failures, &abi.Warning{
				Code: abi.VersionMismatch, MissingSymbols: facts.GoLacks, Ops: []string{name},
				Message: fmt.Sprintf("cannot provide %s: TensorFlow %s is too old for the fallback: it lacks %s", name, facts.Version, facts.GoLacks[0]),
				Remedy:  "Upgrade TensorFlow, or run `opbridge convert` on the model.",
			})
		}
		p.unprovided = append(p.unprovided, name)
		return
	}
	reason := "our library did not register it"
	switch {
	case !op.Native:
		reason = "it is the op's only implementation"
	case !p.policy.Native:
		reason = "the mode is fallback"
	case problems != nil:
		reason = fmt.Sprintf("%s: %s", problems[0].Code, problems[0].Message)
	}
	p.Go = append(p.Go, GoOp{name, op, reason})
	p.world.addOurs(name, op, catalog.GoPriority)
}

// reportLibraryProblems reports what was wrong with our library, with the ops that got no native kernel as a result.
func (p *planner) reportLibraryProblems(problems []*abi.Warning, notNative []string) {
	fatal := notNative != nil && !p.policy.Fallback
	if fatal && problems == nil { // the library loaded, but skipped an unprefixed name that may be another's op
		problems = []*abi.Warning{{
			Code: abi.LibraryNotFound, Message: "no native kernel for " + strings.Join(notNative, ", "), Remedy: "Run `opbridge build`.",
		}}
	}
	for _, problem := range problems {
		reported := p.refuse(problem, fatal)
		reported.Ops = notNative
		if !fatal && notNative != nil && len(p.unprovided) == 0 {
			reported.Message += "; using the slower fallback"
		}
	}
	if fatal {
		p.unprovided = append(p.unprovided, notNative...)
	}
}
