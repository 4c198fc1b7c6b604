// Package provide carries out one call of the loader: it surveys, has package plan
// decide, and applies the plan. TensorFlow can take nothing back, so nothing is
// registered that a plan has not chosen. Where a step fails, or its effect cannot
// be foreseen, it plans again from what the runtime then has.
package provide

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/source/foreign"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// Result is the last plan of a call, with its steps taken.
type Result struct {
	*plan.Plan
	Runtime abi.Runtime
	Mode    string
}

// process is what has been applied so far. Lock it by sending on turn; unlike a mutex, that wait can be cancelled.
var process = struct {
	turn      chan struct{}
	loaded    []*plan.Library
	goReasons map[string]string
}{turn: make(chan struct{}, 1), goReasons: map[string]string{}}

// inTurn opens the runtime and runs work on it, after waiting for any other call to finish.
func inTurn(ctx context.Context, work func(*capi.TensorFlow) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case process.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-process.turn }()
	tf, err := capi.Open()
	if err != nil {
		return err
	}
	return work(tf)
}

// Run provides what a request needs, and logs the warnings that are new. It has a result
// whenever TensorFlow was found. Its error wraps the plan's failures, but not a model's problems.
func Run(ctx context.Context, request plan.Request, settings Settings) (*Result, error) {
	result, err := planAndApply(ctx, request, settings)
	if result == nil {
		return nil, err
	}
	LogOnce(ctx, settings.Logger, result.Warnings)
	var failures []error
	for _, failure := range result.Failures {
		failures = append(failures, failure)
	}
	return result, errors.Join(append(failures, err)...)
}

func planAndApply(ctx context.Context, request plan.Request, settings Settings) (result *Result, err error) {
	err = inTurn(ctx, func(tf *capi.TensorFlow) (err error) {
		// A call that fails may have loaded the native kernels too.
		defer func() { err = cmp.Or(err, setThreads(settings.Threads)) }()
		c := newCall(ctx, tf, settings)
		offers := c.surveyOffers(request)
		for {
			view := newRegistry(tf)
			view.prefetch(request.Model)
			result = &Result{plan.Make(request, factsOf(view), offers, settings.Policy), c.runtime, settings.Mode}
			if ctx.Err() != nil {
				// An interrupted survey may have refused good libraries, so the result comes from a plan that requests nothing.
				result.Plan = plan.Make(plan.Request{}, factsOf(view), plan.Offers{Ops: offers.Ops}, plan.Policy{})
				return ctx.Err()
			}
			if view.err != nil {
				return view.err
			}
			if len(result.Survey) > 0 {
				c.surveyPackages(result.Survey)
				continue
			}
			foreseen, err := c.apply(result.Plan)
			if foreseen || err != nil {
				return err
			}
			c.foreign.Refresh()
		}
	})
	return result, err
}

// Survey checks and tries the op libraries at a path, as Run would. It loads none.
func Survey(ctx context.Context, path string, settings Settings) (libraries []*plan.Library, err error) {
	err = inTurn(ctx, func(tf *capi.TensorFlow) error {
		libraries = newCall(ctx, tf, settings).foreign.Survey(ctx, []foreign.Place{{Path: path}})
		return ctx.Err()
	})
	return libraries, err
}

// PlanConversion plans a graph that needs no custom op. It registers nothing.
func PlanConversion(ctx context.Context, model *plan.Model) (planned *plan.Conversion, err error) {
	err = inTurn(ctx, func(tf *capi.TensorFlow) error {
		view := newRegistry(tf)
		planned = plan.Convert(model, factsOf(view), catalog.Snapshot())
		return view.err
	})
	return planned, err
}

func factsOf(view *registry) *plan.Facts {
	return &plan.Facts{
		Registry: view, Version: view.tf.Version, GoLacks: view.tf.Lacks(capi.GoKernels),
		Loaded: slices.Clone(process.loaded), GoReasons: process.goReasons,
	}
}
