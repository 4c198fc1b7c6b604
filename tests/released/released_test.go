// Package released holds this tree to earlier releases: what they stored must still serve, and the command must keep
// its flags and fields. Kernel libraries and trial verdicts are not kept, but made again.
// `make released` runs it, after scripts/apidiff.sh has checked the Go API.
package released

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// Each kind of file is held to the release that brought its format, and to the last one.
const (
	// firstRelease brought converted models, and installed runtimes and packages.
	firstRelease = "1ddf4a3"
	// lastRelease brought optimised models and bundles.
	lastRelease = "fec9690"
)

func checkout(t testing.TB, release string) string {
	return harness.Output(t, harness.Root(t), "scripts/released.sh", release)
}

// withItsKernels returns the setting that puts a release's kernel library on the path.
func withItsKernels(t *testing.T, release string) []string {
	return []string{"OPBRIDGE_LIBRARY_PATH=" + checkout(t, release) + "/build"}
}

// succeedsIn requires a release's command to succeed, and returns what it printed.
func succeedsIn(t *testing.T, release string, env []string, args ...string) string {
	result := harness.Run(t, env, checkout(t, release)+"/opbridge", args...)
	require.Zero(t, result.Code, result)
	return result.Stdout
}

func TestConvertedModelsStillRun(t *testing.T) {
	for _, release := range []string{firstRelease, lastRelease} {
		fixture, out := harness.Load(t, "beam_search"), t.TempDir()
		succeedsIn(t, release, nil, "convert", fixture.Model, out)
		fixture.Run(t, nil, out)
	}
}

func TestOptimisedModelsStillRun(t *testing.T) {
	fixture, out := harness.Load(t, "fusion"), t.TempDir()
	succeedsIn(t, lastRelease, nil, "optimize", fixture.Model, out)
	for _, mode := range []string{"native", "fallback"} {
		require.Contains(t, fixture.Run(t, nil, out, "--mode", mode, "--json").Stdout, "Opbridge")
	}

	// They can also be optimised further, and converted back.
	for _, name := range []string{"transformer", "newest_layers"} {
		fixture, out := harness.Load(t, name), t.TempDir()
		succeedsIn(t, lastRelease, nil, "optimize", fixture.Model, out)
		for _, verb := range []string{"optimize", "convert"} {
			again := t.TempDir()
			require.Zero(t, harness.Command(t, nil, verb, out, again).Code)
			fixture.Run(t, nil, again)
		}
	}
}

func TestPackagesInFoldersWithoutABuildStillServe(t *testing.T) {
	home := t.TempDir()
	runtime, err := capi.Open()
	require.NoError(t, err)
	harness.OpLibrary(t, filepath.Join(home, "opbridge/packages", runtime.Version, "team/team.so"))
	model, env := harness.Load(t, "mish").WithOps(t, "Addons>Mish", "TeamOp"), []string{"XDG_CACHE_HOME=" + home}
	succeedsIn(t, firstRelease, env, "inspect", model)
	result := harness.Command(t, env, "inspect", model)
	require.Zero(t, result.Code, result)
}

func TestAnOldKernelLibraryIsRefused(t *testing.T) {
	fixture, env := harness.Load(t, "transformer"), withItsKernels(t, firstRelease)
	result := fixture.Run(t, env, fixture.Model, "--json")
	require.Contains(t, result.Stderr, "stale_library")
	require.NotContains(t, result.Stdout, `"provider": "native"`)
	require.Contains(t, result.Stdout, `"provider": "fallback"`)
}

// The service is this tree's command, beside a bundle that the release wrote.
func TestBundlesStillServe(t *testing.T) {
	dir, mish, old := t.TempDir(), harness.Load(t, "mish"), checkout(t, firstRelease)
	succeedsIn(t, lastRelease, withItsKernels(t, lastRelease), "bundle", dir, "--for", mish.Model)
	service := filepath.Join(dir, "service")
	require.NoError(t, os.WriteFile(service, harness.Read(t, harness.Env(t, "OPBRIDGE_TEST_CLI")), 0o755))
	t.Setenv("OPBRIDGE_TEST_CLI", service)
	env := []string{"OPBRIDGE_TF=", "LD_LIBRARY_PATH=", "OPBRIDGE_LIBRARY_PATH="}
	bundle := filepath.Join(dir, locate.BundleName)
	require.Contains(t, mish.Run(t, env, mish.Model, "--json").Stdout, bundle+"/lib/")

	// Once the kernels' sources change, its library is stale, and the fallback serves.
	library := filepath.Join(bundle, cops.LibraryName)
	require.NoError(t, os.Remove(library))
	harness.Write(t, harness.Read(t, old, "build", cops.LibraryName), library)
	require.Contains(t, mish.Run(t, env, mish.Model).Stderr, "Run `opbridge bundle` again")
}
