package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/loader"
)

// Prepare opens a model, as Open does with no tags, and provides its ops, as
// Model.Prepare does. It returns the model whenever that could be read.
func Prepare(ctx context.Context, path string, opts ...loader.Option) (*Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m, err := Open(path)
	if err != nil {
		return nil, err
	}
	return m, m.Prepare(ctx, opts...)
}

// Prepare provides the ops that the model needs, loading only the libraries
// that have them, and sets Report and Problems.
//
// If the model cannot run here, the error names every cause at once. It wraps a
// *loader.Warning for each, with the code abi.MissingOp, abi.NeedsNewerRuntime
// or abi.NeedsConversion. TensorFlow itself would accept some of these models,
// and fail at the first request or answer it wrongly.
func (m *Model) Prepare(ctx context.Context, opts ...loader.Option) error {
	report, err := loader.Require(ctx, slices.Collect(maps.Keys(m.Ops)), opts...)
	if m.Report, m.Problems = report, nil; report == nil || ctx.Err() != nil && err != nil {
		return err
	}
	tf, openErr := capi.Open()
	if openErr != nil {
		return openErr
	}
	problems := m.explainMissing(err != nil)
	for _, u := range m.uses {
		if registered := tf.OpDef(u.op); registered != nil {
			if problem := u.problem(registered); problem != nil {
				problems = append(problems, problem)
			}
		}
	}
	causes := []error{err}
	for _, problem := range problems {
		problem.Runtime = tf.Version
		m.Problems, causes = append(m.Problems, *problem), append(causes, problem)
	}
	if err := errors.Join(causes...); err != nil {
		return fmt.Errorf("%s cannot run here:\n%w", m.File, err)
	}
	return nil
}

// explainMissing groups the missing ops by where they come from.
func (m *Model) explainMissing(loaderFailed bool) (problems []*loader.Warning) {
	var origins []abi.Origin
	groups := map[abi.Origin][]string{}
	for _, op := range m.Report.Missing {
		if loaderFailed && catalog.Lookup(op) != nil {
			continue // the loader's error says why
		}
		origin := abi.OriginOf(op)
		if groups[origin] == nil {
			origins = append(origins, origin)
		}
		groups[origin] = append(groups[origin], op)
	}
	for _, origin := range origins {
		problem := m.explain(origin, strings.Join(groups[origin], ", "))
		if problem.Ops = groups[origin]; problem.Code == abi.MissingOp && m.Report.Mode == loader.Fallback {
			problem.Remedy += " The mode is fallback, which opens no library: use auto."
		}
		problems = append(problems, problem)
	}
	return problems
}

func (m *Model) explain(origin abi.Origin, ops string) *loader.Warning {
	const giveLibrary = "give its library with --library or loader.WithLibraries"
	tf := m.Report.Runtime.Version
	savedBy, _ := abi.ParseVersion(m.SavedBy)
	switch {
	case origin.Since != abi.Version{}:
		need := fmt.Sprintf("%d.%d", origin.Since.Major, origin.Since.Minor)
		return &loader.Warning{
			Code: abi.NeedsNewerRuntime, Expected: need,
			Message: fmt.Sprintf("this model needs a newer TF: TensorFlow %s lacks the stock op %s, which %s has", tf, ops, need),
			Remedy:  "Upgrade TensorFlow, for example with `opbridge install tensorflow`, or export the model with an older one.",
		}
	case origin.Package == "tensorflow-addons":
		return &loader.Warning{
			Code: abi.MissingOp, Message: fmt.Sprintf("the model needs %s, which no release of tensorflow-addons had", ops),
			Remedy: "Define it with ops.Register, or " + giveLibrary + ".",
		}
	case origin.Package != "":
		release, err := abi.Release(origin.Package, tf)
		if err != nil {
			return &loader.Warning{
				Code: abi.MissingOp, Message: fmt.Sprintf("the model needs %s from %s, but %v", ops, origin.Package, err),
				Remedy: fmt.Sprintf("Use a TensorFlow that it was released for, then run `opbridge install %s`.", origin.Package),
			}
		}
		return &loader.Warning{
			Code: abi.MissingOp, Message: fmt.Sprintf("the model needs %s from %s%s", ops, origin.Package, release),
			Remedy: fmt.Sprintf("Run `opbridge install %s`, or %s.", origin.Package, giveLibrary),
		}
	}
	problem := &loader.Warning{
		Code: abi.MissingOp, Message: fmt.Sprintf("the model needs %s, which no library here or known package provides", ops),
		Remedy: "If it is a custom op, " + giveLibrary + ".",
	}
	if savedBy.Major > tf.Major || savedBy.Major == tf.Major && savedBy.Minor > tf.Minor {
		problem.Remedy += fmt.Sprintf(" If it is a stock op, this model needs a newer TF: it was saved by %s.", savedBy)
	}
	return problem
}
