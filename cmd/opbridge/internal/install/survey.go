package install

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
)

// survey is what one model needs.
type survey struct {
	path  string
	needs *plan.Model
}

type surveys []survey

// packageOps names the ops that the models need from packages.
func (all surveys) packageOps() (ops []string) {
	for _, model := range all {
		ops = append(ops, plan.PackageOps(model.needs, catalog.Snapshot())...)
	}
	return slices.Compact(slices.Sorted(slices.Values(ops)))
}

// host describes the process that will serve the models.
func (m Models) host(gpu bool) plan.Host {
	return plan.Host{GPU: gpu, XLAFlags: os.Getenv(xlamodule.FlagsVariable), Extended: len(m.Libraries) > 0}
}

// span returns the range of TensorFlow releases that can read all the models' XLA modules.
// The error names each model that no release can run.
func (all surveys) span(host plan.Host) (span plan.Span, err error) {
	for _, model := range all {
		own, misfit := plan.SpanFor(model.needs.Needs, host)
		if misfit != nil {
			err = errors.Join(err, fmt.Errorf("no TensorFlow was installed, since %s could not run on it: %w", model.path, misfit))
		}
		span = span.And(own)
	}
	return span, err
}

// fit narrows a request to a TensorFlow that suits the models' modules and packages.
func (all surveys) fit(r Request, host plan.Host) (Request, plan.Span, error) {
	span, err := all.span(host)
	if err != nil {
		return r, span, err
	}
	if err := checkSpan(r, span); err != nil {
		return r, span, err
	}
	if ops := all.packageOps(); len(ops) > 0 {
		r, err = fitPackages(r, ops, span)
		return r, span, err
	}
	return limitToSpan(r, span), span, nil
}

// checkSpan returns an error if the request allows none of the releases in span.
func checkSpan(r Request, span plan.Span) error {
	if span == (plan.Span{}) {
		return nil
	}
	if r.Wheel != "" {
		w, err := openWheel(r.Wheel)
		if err != nil {
			return err
		}
		defer w.close()
		r.Package, r.Specifier = w.name, "=="+w.version
	}
	const minors = 100 // more than TensorFlow 2 will have
	for minor := range minors {
		if span.Allows(abi.Version{Major: 2, Minor: minor}) && pydist.Specifier(r.Specifier).FitSeries(2, minor) == pydist.Allowed {
			return nil
		}
	}
	if span.IsEmpty() {
		return fmt.Errorf("the models' XLA modules need %s, so nothing was installed: export them with one JAX, or serve them from separate processes", span)
	}
	return fmt.Errorf("the models' XLA modules need %s, which %s%s is not, so nothing was installed: leave out the version", span, r.Package, r.Specifier)
}

// limitToSpan adds span's first and last releases to a request as bounds, and leaves pip to pick the newest that has a wheel.
func limitToSpan(r Request, span plan.Span) Request {
	if r.Wheel != "" || r.exactVersion() != "" {
		return r
	}
	if span.First != 0 {
		r.Specifier += ",>=" + span.First.String()
		if strings.HasPrefix(r.Package, "tf-nightly") {
			r.Specifier += ".0.dev0" // nightly builds come before their release
		}
	}
	if span.Last != 0 {
		r.Specifier += ",<" + (span.Last + 1).String()
	}
	r.Specifier = strings.TrimPrefix(r.Specifier, ",")
	return r
}
