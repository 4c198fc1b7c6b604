// Package plan decides how to provide ops and whether a model can run. Make is a
// pure function of what is needed, what the runtime has, what the sources offer,
// and a policy. It only asks questions, and none that starts a process: package
// provide acts on the answer.
package plan

import (
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// Request is what a caller needs.
type Request struct {
	// Ops names the ops to provide, if there is no Model.
	Ops []string
	// Required says that every one of Ops must be provided, and that only the given libraries which have one of them are loaded.
	Required bool
	// StandIn asks for our ops in the place of a given library that is not loaded.
	StandIn bool
	Model   *Model
	// ForCalls prepares the model for package inference, so that it can stop loops, and fetch only some outputs.
	ForCalls bool
	// Optimize asks for the model's stock ops to be fused.
	Optimize bool
}

// Policy holds the choices that a mode presets.
type Policy struct {
	// Native lets our library serve. Fallback lets Go serve an op that the library implements too.
	Native, Fallback bool
	// Foreign lets other people's libraries load.
	Foreign bool
	// Strict makes the refusal of a given library a failure.
	Strict bool
}

// Plan is the steps to take, and what will hold once they are taken.
type Plan struct {
	// Survey holds the installed packages that the plan must know more of. If there are
	// any, all else is unset: survey them, and plan again.
	Survey []*Package

	// Define holds the ops whose definitions we register first, so that a library's own definition is ignored.
	Define []*catalog.Op
	// Load holds the libraries to load, in order, and Go the ops to register from Go after them.
	Load []*Library
	Go   []GoOp
	// Passes is the work on the model's graph. Rewrites says what that changes, and why;
	// if there are any, the model must be loaded from a copy.
	Passes   pass.Job
	Rewrites []Rewrite
	// NoFusion says why the passes fuse nothing, though that was asked for.
	NoFusion string

	// Ops and Libraries are the custom ops and the libraries that the process will have.
	Ops       []Op
	Libraries []*Library
	// Missing lists the needed ops that nothing provides, and Unused those of the model that nothing can reach.
	Missing, Unused []string

	// Warnings are all that the caller should know. Failures are those that the
	// policy makes errors, and Problems the reasons why the model cannot run.
	Warnings, Failures, Problems []*abi.Warning
}

// GoOp is an op to register from Go, under one of its names.
type GoOp struct {
	Name   string
	Op     *catalog.Op
	Reason string
}

// Rewrite is one change to a model.
type Rewrite struct {
	Ops            []string
	Change, Reason string
	// Optional says that the model still loads without it. Rescues names the signatures that would fail without it.
	Optional bool
	Rescues  []string
}

// planner is a plan in the making.
type planner struct {
	Plan
	request Request
	offers  Offers
	policy  Policy
	world   *world
	// catalog holds all of our ops, and offers.Ops only those that can serve this model.
	catalog map[string]*catalog.Op
	// wanted holds the names of the ops that are needed, and served those among them that are in our catalog.
	wanted map[string]bool
	served map[string]*served
	// unprovided holds the ops that a failure already accounts for.
	unprovided []string
	// considered holds the installed packages that were looked into. refused holds the reported refusals of others' libraries.
	considered []*considered
	refused    []refusedSource
}

// Make plans one call of the loader.
func Make(request Request, facts *Facts, offers Offers, policy Policy) *Plan {
	p := newPlanner(request, facts, offers, policy)
	p.chooseGivenLibraries()
	p.chooseInstalledLibraries()
	if len(p.Survey) > 0 {
		return &Plan{Survey: p.Survey}
	}
	p.chooseRewrites()
	p.rewriteForFiles()
	p.chooseFusion()
	p.joinTokenizers()
	p.chooseKernels()
	p.judge()
	p.noteStandIns()
	p.describe()
	p.makeStoppable()
	p.separateOutputs()
	for _, warning := range slices.Concat(p.Warnings, p.Failures, p.Problems) {
		warning.Runtime = facts.Version
		warning.Message, warning.Remedy = escape.Line(warning.Message), escape.Line(warning.Remedy)
	}
	return &p.Plan
}

func newPlanner(request Request, facts *Facts, offers Offers, policy Policy) *planner {
	all := offers.Ops
	offers.Ops = request.Model.ours(all)
	p := &planner{
		request: request, offers: offers, policy: policy, catalog: all, world: newWorld(facts, offers.Ops),
		wanted: map[string]bool{}, served: map[string]*served{},
	}
	names := request.Ops
	if request.Model != nil {
		// This includes ops that no signature reaches, since a caller may run any node.
		names = slices.Collect(maps.Keys(request.Model.Ops))
	}
	p.want(names...)
	return p
}

// warn adds a copy of a warning to the plan.
func (p *planner) warn(w *abi.Warning) {
	own := *w
	p.Warnings = append(p.Warnings, &own)
}

// uses returns the model's uses of ops, or nil if there is no model.
func (p *planner) uses() []*needs.Use {
	if p.request.Model == nil {
		return nil
	}
	return p.request.Model.Uses
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
