package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/model/stopflag"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// makeStoppable asks the pass to have the signatures' loops check a stop flag. Only the pass can tell whether it changes any loop.
func (p *planner) makeStoppable() {
	if !p.request.ForCalls || p.request.Model == nil || p.request.Model.Frozen {
		return
	}
	p.spliceFallbackLoops()
	p.Passes.StopFlag = slices.ContainsFunc(p.uses(), p.loopsInCalls)
}

// loopsInCalls reports whether a signature runs a use's nodes, and those are
// loops or will be replaced by a composition that has one.
func (p *planner) loopsInCalls(use *needs.Use) bool {
	_, spliced := p.Passes.Splice[use.Op()]
	loops := stopflag.IsLoop(use.Op()) || spliced && p.served[use.Op()].attempts[use].hasLoop()
	return loops && !p.isCompiled(use) && p.runsInCalls(use)
}

// spliceFallbackLoops puts the fallback's loops into the model's own graph. TensorFlow stops
// only the loops of that graph, and a fallback is one kernel however long its loop runs.
//
// It comes after the kernels are chosen, so the model is served just as well if no copy can be made.
func (p *planner) spliceFallbackLoops() {
	earlier := len(p.Rewrites)
	for _, name := range sortedKeys(p.served) {
		s := p.served[name]
		fallsBack, others := p.splitKernels(name)
		loops := func(use *needs.Use) bool {
			serves := func(kernel *tfpb.KernelDef) bool { return kernels.Serves(kernel, s.attrs(use)) }
			return s.attempts[use].hasLoop() && len(p.runs(use)) > 0 && !p.isCompiled(use) && !slices.ContainsFunc(others, serves)
		}
		const reason = "neither a deadline nor a cancellation can stop the loop in its fallback"
		switch replacement, spliced := p.Passes.Splice[name]; {
		case spliced && !replacement.OnlyCompiled:
			replacement.Inline = p.inlineFallbackLoops(s, replacement.Inline)
			p.Passes.Splice[name] = replacement
		case !fallsBack || !slices.ContainsFunc(s.uses, loops):
		case spliced:
			p.splice(s, pass.Replacement{Inline: replacement.Inline}, reason)
		default:
			p.splice(s, pass.Replacement{Inline: p.inlineFallbackLoops(s, p.inlineUnregistered), Except: others}, reason)
		}
	}
	for i := earlier; i < len(p.Rewrites); i++ {
		p.Rewrites[i].Optional = true
	}
}

// splitKernels reports whether the fallback serves an op, and returns the other kernels, which take precedence for some types.
func (p *planner) splitKernels(name string) (fallsBack bool, others []*tfpb.KernelDef) {
	all := p.world.kernels(name)
	others = slices.DeleteFunc(slices.Clone(all), func(kernel *tfpb.KernelDef) bool { return providerOf(kernel) == ProviderFallback })
	return len(others) < len(all), others
}

// inlineFallbackLoops extends inline so that, in a composition with a loop, nested ops that the
// fallback serves are expanded too. The loop may be inside one of them.
func (p *planner) inlineFallbackLoops(s *served, inline func(string) *catalog.Op) func(string) *catalog.Op {
	hasLoop := slices.ContainsFunc(s.uses, func(use *needs.Use) bool { return s.attempts[use].hasLoop() })
	onFallback := map[string]bool{}
	for name := range s.nested {
		fallsBack, others := p.splitKernels(name)
		onFallback[name] = hasLoop && fallsBack && len(others) == 0
	}
	return func(name string) *catalog.Op {
		if onFallback[name] {
			return p.inlineAll(name)
		}
		return inline(name)
	}
}

func (a attempt) hasLoop() bool {
	if a.graph != nil {
		for node := range a.graph.All {
			if node.Body != nil {
				return true
			}
		}
	}
	return false
}
