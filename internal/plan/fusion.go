package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Optimize plans a graph with fused ops, for whichever machine will run it. It needs no runtime.
func Optimize() *pass.Job {
	return &pass.Job{Fuse: true, Stock: func(name string) *tfpb.OpDef {
		if op := catalog.Lookup(name); op != nil {
			return op.Def
		}
		return nil
	}}
}

// chooseFusion fuses a model's stock ops, if that is asked for and will make it faster here.
func (p *planner) chooseFusion() {
	if p.request.Model == nil || !p.request.Optimize {
		return
	}
	p.NoFusion = p.reasonNotToFuse()
	if p.NoFusion != "" {
		return
	}
	p.Passes.Fuse = true
	for _, op := range fused.Family.Ops() {
		p.want(op.Name())
	}
}

// mayBeAdded reports whether fusion may put an op in the graph.
func (p *planner) mayBeAdded(s *served) bool { return p.Passes.Fuse && s.op.Family == fused.Family }

func (p *planner) reasonNotToFuse() string {
	switch model := p.request.Model; {
	case model.Frozen:
		return "a frozen graph cannot be rewritten: export it as a SavedModel"
	case !p.policy.Native:
		return "the mode is fallback, in which the fused ops are slower than stock ones"
	case p.world.gpus() > 0:
		return "the nodes would run on a GPU, and the fused ops have kernels for the CPU only"
	}
	if p.world.library(Native) == nil {
		lib, problems := p.offers.Native(true)
		if i := slices.IndexFunc(problems, isStale); i >= 0 && (lib == nil || lib.Present) {
			return fmt.Sprintf("%s: %s. %s", abi.StaleLibrary, problems[i].Message, strings.TrimSuffix(problems[i].Remedy, "."))
		}
		if lib == nil {
			return "there are no native kernels, without which the fused ops are slower than stock ones: run `opbridge build`"
		}
	}
	for _, op := range fused.Family.Ops() {
		if !p.world.acceptsOurKernels(op.Name(), op) {
			return fmt.Sprintf("a library defines another op named %s", op.Name())
		}
	}
	return ""
}
