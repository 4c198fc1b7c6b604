package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// RuntimeFor installs a TensorFlow for some models, then their packages, and checks that the models can run.
// It takes the newest release that the request allows, that can read the models' XLA modules, and that the packages link to.
// The default changes only once the packages are there. The result is nil if no TensorFlow was installed.
func (in *Installer) RuntimeFor(ctx context.Context, r Request, keepDefault bool, models Models) (*ModelsResult, error) {
	needed, err := models.survey(ctx)
	if err != nil {
		return nil, err
	}
	if !r.GPU && !keepDefault {
		r, err = keepGPU(r, in.currentGPUBuild(), in.hasGPU())
	}
	if err != nil {
		return nil, err
	}
	r, span, err := needed.fit(r, models.host(r.GPU))
	if err != nil {
		return nil, err
	}
	tf, err := in.addRuntime(ctx, r)
	if errors.As(err, &noMatchError{}) && span != (plan.Span{}) {
		err = fmt.Errorf("the models' XLA modules need %s: %w", span, err)
	}
	if err != nil {
		return nil, err
	}

	// A process can have only one TensorFlow, and this one may have the old.
	result := &ModelsResult{}
	if err := runSelf(ctx, selecting(tf.Dir), in.progress, result, append([]string{"install", "--" + QuietFlag}, models.flags()...)...); err != nil {
		return nil, fmt.Errorf("%s %s is in %s, but installing for it failed: %w", tf.Package, tf.Version, tf.Dir, err)
	}
	result.Result = &tf
	if len(result.Models) == 0 {
		return result, errors.New("the packages could not be installed, so the default TensorFlow is unchanged")
	}
	tf, err = in.offerAsDefault(ctx, tf, keepDefault)
	if err != nil {
		return nil, err
	}
	if keepDefault {
		return result, failures(result.Models)
	}
	return result, checkAsUser(ctx, result, models)
}

// checkAsUser repeats the checks with the user's own settings, where those could change the answer or its remedy.
func checkAsUser(ctx context.Context, result *ModelsResult, models Models) error {
	canRunOnNew, inUse := result.OK, isInUse(result.Dir)
	if canRunOnNew == inUse {
		return failures(result.Models)
	}
	checks, err := models.check(ctx)
	err = errors.Join(err, result.setChecks(checks))
	if err != nil && !inUse && ctx.Err() == nil {
		return fmt.Errorf("the models can run on the new TensorFlow, but another comes before it: %s", locate.Unshadow())
	}
	return err
}

// QuietFlag leaves it to the caller of `opbridge install --for` to print why a model cannot run.
const QuietFlag = "quiet-checks"

func isInUse(dir string) bool {
	found, _ := locate.Runtimes()
	return len(found) > 0 && sameFile(found[0].Library, filepath.Join(dir, "lib", locate.WheelLibrary))
}

// selecting returns the settings under which a process uses one runtime, and no part of another.
func selecting(dir string) []string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, locate.Framework))
		return err == nil
	})
	return []string{"OPBRIDGE_TF=" + dir, "LD_LIBRARY_PATH=" + strings.Join(folders, string(filepath.ListSeparator))}
}

// fitPackages narrows a request to the newest TensorFlow, within span, on which the packages that provide ops can load.
func fitPackages(r Request, ops []string, span plan.Span) (Request, error) {
	if len(ops) == 0 || r.Wheel != "" {
		return r, nil
	}
	if strings.HasPrefix(r.Package, "tf-nightly") {
		return r, errors.New("the models need packages, and those are built only for releases: install tensorflow, not tf-nightly")
	}
	allowed := pydist.Specifier(r.Specifier)
	chosen := plan.InstallTargetFor(ops, func(v abi.Version) bool {
		return span.Allows(v) && allowed.FitSeries(v.Major, v.Minor) == pydist.Allowed
	})
	if chosen == nil {
		return r, noCommonRuntime(ops, r.Specifier, span)
	}
	switch version := chosen.Version; {
	case r.exactVersion() != "":
	case allowed.Fit(version.String()) == pydist.Allowed:
		r.Specifier = "==" + version.String()
	default:
		r.Specifier += fmt.Sprintf(",==%d.%d.*", version.Major, version.Minor)
	}
	if chosen.CUDA && !r.GPU {
		r.Package, r.GPU, r.SystemCUDA = strings.TrimSuffix(r.Package, "-cpu"), true, true
	}
	return r, nil
}

// currentGPUBuild returns the library of the TensorFlow in use, or else of the cache's default, if that is a GPU build.
func (in *Installer) currentGPUBuild() string {
	if tf, err := capi.Open(); err == nil {
		if isGPUBuild, _ := loadcheck.IsGPUBuild(tf); isGPUBuild {
			return tf.Path
		}
	}
	folder, _ := os.Readlink(in.defaultLink())
	found, err := locate.At(in.defaultLink())
	if err != nil || runtime.GOARCH != "amd64" || strings.Contains(folder, "-cpu-") {
		return ""
	}
	return found.Library
}

// keepGPU asks for a GPU build if there is one now, at the given library. NVIDIA's libraries come
// along if that has them, or if the machine has a GPU, since another TensorFlow may need other releases.
func keepGPU(r Request, library string, hasGPU bool) (Request, error) {
	if library == "" {
		return r, nil
	}
	if strings.HasSuffix(r.Package, "-cpu") || strings.Contains(filepath.Base(r.Wheel), "_cpu-") {
		return r, fmt.Errorf("that is a CPU build, and would take the place of the GPU build %s: "+
			"install tensorflow instead, or give --keep-default", library)
	}
	_, err := os.Stat(filepath.Join(filepath.Dir(filepath.Dir(library)), "nvidia"))
	r.GPU, r.SystemCUDA = true, err != nil && !hasGPU
	return r, nil
}
