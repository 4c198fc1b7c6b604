package provide

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/source/foreign"
	"github.com/opbridge-go/opbridge/internal/source/foreign/trial"
	"github.com/opbridge-go/opbridge/internal/source/gokernel"
	"github.com/opbridge-go/opbridge/internal/source/native"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// call holds the sources of kernels for one call of the loader. They cache what they find, since a call may plan several times.
type call struct {
	Settings
	ctx     context.Context
	tf      *capi.TensorFlow
	runtime abi.Runtime
	foreign *foreign.Source
	native  *native.Source
	// places holds where each installed package lies.
	places map[*plan.Package]foreign.Place
}

func newCall(ctx context.Context, tf *capi.TensorFlow, s Settings) *call {
	version, _ := abi.ParseVersion(tf.Version) // an unreadable version stays zero, which counts as untested
	runtime := abi.Runtime{Version: version, Path: tf.Path, Source: tf.Source}
	trials := &trial.Trials{Runtime: tf, Command: s.TrialCommand, Timeout: s.TrialTimeout, Off: s.TrialOff}
	return &call{
		Settings: s, ctx: ctx, tf: tf, runtime: runtime, places: map[*plan.Package]foreign.Place{},
		foreign: &foreign.Source{Runtime: runtime, Trials: trials, Force: s.Force},
		native:  &native.Source{Runtime: runtime, Force: s.Force, Path: s.LibraryPath},
	}
}

func (c *call) surveyOffers(request plan.Request) plan.Offers {
	offers := plan.Offers{Ops: catalog.Snapshot(), CUDA: c.native.CUDA, Installed: c.installedPackages(), Setup: sync.OnceValue(c.surveySetup)}
	switch {
	case c.Policy.Foreign:
		var places []foreign.Place
		for _, path := range c.Libraries {
			places = append(places, foreign.Place{Path: path})
		}
		offers.Given = c.foreign.Survey(c.ctx, places)
	case request.StandIn:
		// The library that the caller passed to Load is the last in the list.
		offers.Given = []*plan.Library{foreign.Skip(c.ctx, c.Libraries[len(c.Libraries)-1])}
	}

	var found *plan.Library
	var problems []*abi.Warning
	offers.Native = func(search bool) (*plan.Library, []*abi.Warning) {
		if search {
			found, problems = c.native.Find()
		}
		if found == nil || found.Refusal != nil {
			return nil, problems
		}
		return found, problems
	}
	return offers
}

// apply takes a plan's steps. After a step that fails, or whose effect the plan could not
// know, it stops and returns false. The caller must then plan again.
func (c *call) apply(p *plan.Plan) (foreseen bool, err error) {
	if c.tf.Lacks(capi.GoKernels) == nil {
		for _, op := range p.Define {
			if err := c.tf.DefineOp(op.Name(), op.Def, op.ShapeRule); err != nil {
				return false, err
			}
		}
	}
	foreseen = true
	for i, lib := range p.Load {
		isOurs := lib.Kind != plan.Foreign
		if lib.Kind == plan.Native && !foreseen {
			return false, nil // the libraries just loaded may have made ours needless
		}
		if isOurs {
			lib.Refusal = c.open(lib)
		} else {
			lib.Refusal = c.foreign.Load(c.ctx, p.Load[i:], func() *abi.Warning { return c.open(lib) })
		}
		if lib.Refusal != nil {
			return false, nil
		}
		process.loaded = append(process.loaded, lib)
		if !isOurs && lib.Files == nil {
			return false, nil // it had no trial, so only now can a plan see whether the next library duplicates its ops
		}
		foreseen = foreseen && lib.Kind == plan.Native
	}
	if !foreseen {
		return false, nil
	}
	for _, op := range p.Go {
		if err := gokernel.Register(c.tf, op.Name, op.Op); err != nil {
			return false, err
		}
		process.goReasons[op.Name] = op.Reason
	}
	return true, nil
}

// open loads a library that has passed its checks.
func (c *call) open(lib *plan.Library) *abi.Warning {
	if lib.Linked {
		return c.native.RegisterLinked(lib)
	}
	if err := c.tf.LoadLibrary(lib.Path); err != nil {
		return &abi.Warning{
			Code: abi.InvalidLibrary, Library: lib.Path, Message: fmt.Sprintf("TensorFlow cannot load %s: %v", lib.Path, err),
			Remedy: cmp.Or(linker.Remedy(lib.Path, err.Error()), "Rebuild it here, and keep it on a file system that allows execution."),
		}
	}
	return nil
}
