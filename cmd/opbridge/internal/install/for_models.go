package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// ModelsResult describes an installation for some models.
type ModelsResult struct {
	// Result is the runtime, if one was asked for.
	*Result
	// OK says that all the models can run.
	OK         bool   `json:"ok"`
	TensorFlow string `json:"tensorflow"`
	// Packages holds those that were installed now.
	Packages []Result `json:"packages"`
	// Models is empty if a package could not be installed.
	Models []ModelCheck `json:"models"`
}

// PackagesFor installs the packages that some models lack, for the TensorFlow in use, and then checks that
// they can run. It installs nothing unless each package has a release for that TensorFlow.
// The result is nil if it did not get as far as looking at the packages.
func (in *Installer) PackagesFor(ctx context.Context, models Models) (*ModelsResult, error) {
	surveyed, err := models.survey(ctx)
	if err != nil {
		return nil, err
	}
	needed := surveyed.packageOps()
	tf, err := capi.Open()
	if err != nil {
		return nil, fmt.Errorf("%w\nTo install the TensorFlow that the models need too, run `%s`", err, models.command("tensorflow"))
	}
	checks, err := models.check(ctx)
	if err != nil {
		return nil, err
	}
	result := &ModelsResult{TensorFlow: tf.Version, Packages: []Result{}, Models: []ModelCheck{}}
	lacking := slices.DeleteFunc(slices.Clone(needed), func(op string) bool {
		return !slices.ContainsFunc(checks, func(check ModelCheck) bool { return slices.Contains(check.missing, op) })
	})
	if len(lacking) > 0 {
		result.Packages, err = in.installOps(ctx, lacking, tf.Build())
		if isMisfit(err) {
			// The error is dropped: checking the models reports any XLA module that no TensorFlow can run.
			span, _ := surveyed.span(models.host(in.currentGPUBuild() != ""))
			err = fmt.Errorf("%w\n%s", err, otherRuntimeRemedy(needed, span, models, tf))
		}
		if err != nil {
			return result, err
		}
		checks, err = models.check(ctx)
	}
	return result, errors.Join(err, result.setChecks(checks))
}

// setChecks records the models' checks, and returns why some cannot run.
func (r *ModelsResult) setChecks(checks []ModelCheck) error {
	err := failures(checks)
	r.Models, r.OK = append(r.Models[:0], checks...), err == nil && len(checks) > 0
	return err
}

// misfitError says that a package is not for the TensorFlow in use.
type misfitError struct{ error }

func isMisfit(err error) bool { return errors.As(err, &misfitError{}) }

func (in *Installer) installOps(ctx context.Context, ops []string, tf locate.Build) ([]Result, error) {
	installed := []Result{}
	version, _ := abi.ParseVersion(tf.Version) // no release is for what has no version
	wanted := plan.BuildsFor(ops, version)
	var unmet []string
	for _, w := range wanted {
		if w.Unmet() || version.Nightly() || version == (abi.Version{}) {
			unmet = append(unmet, w.Package)
		}
	}
	if len(unmet) > 0 {
		return installed, misfitError{fmt.Errorf("no release of %s is built for TensorFlow %s, so nothing was installed",
			strings.Join(unmet, " or "), tf.Version)}
	}
	for _, w := range wanted {
		result, err := in.installAny(ctx, w.Builds, tf)
		if err != nil {
			return installed, err
		}
		installed = append(installed, result)
	}
	return installed, nil
}

// installAny installs the first build that the index has and that can load. Its error is that of the best that the index has.
func (in *Installer) installAny(ctx context.Context, builds []abi.Build, tf locate.Build) (Result, error) {
	var absent, refused error
	for _, build := range builds {
		fmt.Fprintf(in.progress, "Installing %s%s for TensorFlow %s\n", build.Package, build.Specifier, tf.Version)
		result, err := in.installPackage(ctx, Request{Package: build.Package, Specifier: build.Specifier}, tf, false)
		var unloadable *UnloadableError
		switch {
		case errors.As(err, &noMatchError{}):
			absent = cmp.Or(absent, err)
		case errors.Is(err, abi.MissingSymbols) || errors.Is(err, abi.VersionMismatch):
			errors.As(err, &unloadable)
			// The refusal's own remedy knows nothing of the other packages.
			refused = cmp.Or(refused, error(misfitError{fmt.Errorf("%s cannot load on this build of TensorFlow %s, and was not installed:\n%w: %s",
				unloadable.Release, tf.Version, unloadable.Refusal.Code, unloadable.Refusal.Message)}))
		default:
			return result, err
		}
	}
	return Result{}, cmp.Or(refused, absent)
}

// otherRuntimeRemedy names the TensorFlow that would serve all the models, unless that is the one in use.
func otherRuntimeRemedy(ops []string, span plan.Span, models Models, tf *capi.TensorFlow) string {
	runtime := plan.InstallTargetFor(ops, span.Allows)
	if runtime == nil {
		return noCommonRuntime(ops, "", span).Error()
	}
	args := []string{"tensorflow"}
	if runtime.Version.String() == tf.Version && !tf.Build().IsCondas() {
		isGPUBuild, _ := loadcheck.IsGPUBuild(tf)
		if isGPUBuild {
			return "Build the package from source for this TensorFlow, and give it with --library or loader.WithLibraries."
		}
		args, runtime.CUDA = append(args, "--system-cuda"), true // the CPU build exports fewer symbols
	}
	step := "Run"
	if unshadow := locate.Unshadow(); unshadow != "" {
		step = "First " + unshadow + ", then run"
	}
	return fmt.Sprintf("Google's %s would serve every model. %s `%s`.", runtime, step, models.command(args...))
}

// noCommonRuntime lists the series of TensorFlow that each package has releases for.
func noCommonRuntime(ops []string, specifier string, span plan.Span) error {
	text := "no TensorFlow" + specifier + " that can be installed has releases of every package that is needed:"
	for _, wanted := range plan.BuildsFor(ops, abi.Version{}) {
		slices.SortFunc(wanted.Builds, func(a, b abi.Build) int { return a.TensorFlow.Compare(b.TensorFlow) })
		var series []string
		for _, build := range wanted.Builds {
			series = append(series, fmt.Sprintf("%d.%d", build.TensorFlow.Major, build.TensorFlow.Minor))
		}
		text += fmt.Sprintf("\n  %s is for %s", wanted.Package, strings.Join(slices.Compact(series), ", "))
	}
	if span != (plan.Span{}) {
		text += fmt.Sprintf("\n  the models' XLA modules need %s", span)
	}
	return errors.New(text + "\nChoose a TensorFlow that they share, serve the models from separate processes, or build a package from source.")
}
