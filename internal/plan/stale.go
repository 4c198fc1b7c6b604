package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/kernels"
)

// isStale recognises the refusal of a kernel library from another version. Such a library
// never serves: a current one takes its place, or else the fallback.
func isStale(w *abi.Warning) bool { return w != nil && w.Code == abi.StaleLibrary }

// standInForStaleLibrary adds the ops of a given library that is stale to those
// that are wanted, so that they are provided otherwise.
func (p *planner) standInForStaleLibrary() {
	if !p.request.StandIn {
		return
	}
	for _, lib := range p.offers.Given {
		if lib.Kind != Native || !isStale(lib.Refusal) {
			continue
		}
		for _, name := range lib.Ops {
			if op := p.offers.Ops[name]; op != nil && op.Native && !op.Family.OnDemand {
				p.want(op.Names()...)
			}
		}
	}
}

// refuseStaleKernels fails the plan, and reports so, if some ops would run on a stale library
// that the program loaded itself. Its kernels cannot be taken back, and they outrank the fallback's.
func (p *planner) refuseStaleKernels(names []string) (refused bool) {
	if p.world.library(Native) != nil || !p.policy.Native && !p.policy.Fallback {
		return false
	}
	affected := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !p.world.hasKernel(name, catalog.NativePriority) ||
			kernels.Cover(p.world.othersKernels(name), p.offers.Ops[name].Kernels(name, catalog.NativePriority))
	})
	if len(affected) == 0 {
		return false
	}
	lib, problems := p.offers.Native(true)
	if lib == nil || !lib.Present || len(problems) == 0 {
		return false
	}
	p.refuse(problems[0], true).Ops = affected
	p.unprovided = append(p.unprovided, names...)
	return true
}

// excuseStaleLibraries lowers the refusal of a given stale library from a failure to a warning, if a current library serves.
func (p *planner) excuseStaleLibraries() {
	for _, lib := range p.offers.Given {
		if isStale(lib.Refusal) && p.world.library(lib.Kind) != nil {
			p.Failures = slices.DeleteFunc(p.Failures, func(w *abi.Warning) bool { return isStale(w) && w.Library == lib.Path })
		}
	}
}
