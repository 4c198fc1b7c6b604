package install

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

func TestOnlyOpLibrariesAndWhatTheyNeedAreTaken(t *testing.T) {
	s := newSandbox(t)
	helper := filepath.Join(t.TempDir(), "libhelper.so.1")
	helperBytes := library(t, "", "-Wl,-soname,libhelper.so.1")
	require.NoError(t, os.WriteFile(helper, []byte(helperBytes), 0o644))
	s.wheel("tensorflow-2.19.1", anyPython, tensorFlowFiles(t))
	s.wheel("our_ops-1.0", anyPython, files{
		"ops/_ops.so":             library(t, opSource, "-Wl,--no-as-needed", helper),
		"ops.libs/libhelper.so.1": helperBytes,
		"ops/extension.so":        library(t, opSource+"void PyInit_extension(void) {}"),
		"ops/unused.so":           library(t, ""),
		"ops/__init__.py":         "",
	}, "Requires-Dist: tensorflow")

	result, err := s.Package(t.Context(), request(t, "our-ops"), tf215)
	require.NoError(t, err)
	require.Equal(t, []string{"ops.libs/libhelper.so.1", "ops/_ops.so"}, result.Libraries)
	const dir = "packages/2.15.0/our-ops/"
	require.Equal(t, []string{dir + "ops/_ops.so", dir + "ops.libs/libhelper.so.1", dir + "our_ops-1.0.dist-info/METADATA"},
		tree(t, s.cache), "and no TensorFlow")
	require.Equal(t, []locate.Package{{Name: "our-ops", Version: "1.0", Dir: result.Dir}}, tf215.Build().Packages(false))
}

func TestAWheelForAnotherPythonServes(t *testing.T) {
	s := newSandbox(t)
	s.wheel("our_ops-1.0", "cp312-cp312-"+platform, files{"ops.so": library(t, opSource)})
	s.wheel("our_ops-2.0", "cp311-cp311-"+platform, files{"other.so": library(t, opSource)})
	versions := []string{"1.0", "2.0"}
	if testing.Short() {
		versions = versions[:1]
	}
	for _, version := range versions {
		result, err := s.Package(t.Context(), request(t, "our-ops=="+version), tf215)
		require.NoError(t, err)
		require.Equal(t, version, result.Version)
		require.Len(t, tree(t, s.cache), 2, "a release replaces the one before")
	}
}

func TestUnusablePackagesAreRefused(t *testing.T) {
	s := newSandbox(t)
	s.wheel("vendor_tensorflow-2.15.0", anyPython, tensorFlowFiles(t))
	for text, cause := range map[string]string{
		"vendor-tensorflow": "holds a TensorFlow of its own",
		s.wheel("pure-1.0", anyPython, files{"pure.py": ""}):                                    "no TensorFlow op library",
		s.wheel("riscv-1.0", anyPython, files{"a.so": otherArchitecture(library(t, opSource))}): "another architecture",
		s.index + "/absent.whl": "no such file",
	} {
		_, err := s.Package(t.Context(), request(t, text), tf215)
		require.ErrorContains(t, err, cause, text)
	}
	require.Empty(t, tree(t, s.cache))
}

func TestPipReadsPathsButNoModulesFromTheWorkingDirectory(t *testing.T) {
	s := newSandbox(t)
	s.wheel("our_ops-1.0", anyPython, files{"ops.so": library(t, opSource)})
	t.Chdir(t.TempDir())
	require.NoError(t, os.Symlink(s.index, "wheels"))
	t.Setenv("PIP_FIND_LINKS", "wheels")
	for _, module := range []string{"pip", "runpy", "pkgutil"} {
		require.NoError(t, os.WriteFile(module+".py", []byte("raise SystemExit('not pip')"), 0o644))
	}
	_, err := s.Package(t.Context(), request(t, "our-ops"), tf215)
	require.NoError(t, err)
}

func TestWithoutPythonOnlyLocalWheelsInstall(t *testing.T) {
	s := newSandbox(t)
	wheel := s.wheel("our_ops-1.0", anyPython, files{"ops.so": library(t, opSource)})
	t.Setenv("PATH", t.TempDir())
	_, err := s.Package(t.Context(), request(t, "our-ops"), tf215)
	require.ErrorContains(t, err, "needs python3 with pip")
	_, err = s.Package(t.Context(), request(t, wheel), tf215)
	require.NoError(t, err)
}

func TestTheReleaseFitsTheRuntime(t *testing.T) {
	s := newSandbox(t)
	members := files{"tensorflow_text/_ops.so": library(t, opSource)}
	s.wheel("tensorflow_text-2.15.0", anyPython, members)
	s.wheel("tensorflow_text-2.19.0", anyPython, members)
	result, err := s.Package(t.Context(), request(t, "tensorflow_text"), tf215)
	require.NoError(t, err)
	require.Equal(t, "2.15.0", result.Version)

	_, err = s.Package(t.Context(), request(t, "scann"), &capi.TensorFlow{Version: "2.14.0"})
	require.ErrorContains(t, err, "no release of scann is built for TensorFlow 2.14")
}

func TestTheRemedyForAPackageWithNoRelease(t *testing.T) {
	const forests = "You need none for most models: opbridge provides its ops itself. " +
		"For the others, run `opbridge install tensorflow --for MODEL`"
	s := newSandbox(t)
	for pkg, remedy := range map[string]string{
		"tensorflow-addons":           "You need none: opbridge provides its ops itself",
		"tensorflow-decision-forests": forests,
		"ydf-tf":                      forests,
		"scann":                       "To get a TensorFlow that a model's packages fit, run `opbridge install tensorflow --for MODEL`",
	} {
		_, err := s.Package(t.Context(), request(t, pkg), &capi.TensorFlow{Version: "2.99.0"})
		require.Error(t, err, pkg)
		require.Regexp(t, `\. `+regexp.QuoteMeta(remedy)+`$`, err.Error())
	}
}

func TestRequiresDistChoosesAReleaseAndLoadingJudgesIt(t *testing.T) {
	onlyTheUsersPython(t)
	op := library(t, opSource)
	type release struct{ version, tf, file string }
	indexes := map[string][]release{
		"1.1": {{"1.0", "~=2.15.0", "ops.so"}, {"1.1", "~=2.15.1", "ops.so"}, {"1.2", ">=2.11", "unloadable.so"}, {"1.3", ">=2.19", "ops.so"}},
		"2.1": {{"2.1", "<2.14", "ops.so"}, {"2.2", ">=2.19", "unloadable.so"}},
		"":    {{"3.0", "", "unloadable.so"}},
	}
	if testing.Short() {
		indexes = map[string][]release{"1.1": indexes["1.1"]}
	}
	for want, releases := range indexes {
		s := newSandbox(t)
		for _, r := range releases {
			s.wheel("our_ops-"+r.version, anyPython, files{r.file: op}, "Requires-Dist: tensorflow"+r.tf)
		}
		result, err := s.Package(t.Context(), request(t, "our-ops"), tf215)
		require.Equal(t, want, result.Version, err)
		if want == "" {
			require.ErrorIs(t, err, abi.MissingSymbols)
			require.Empty(t, tree(t, s.cache))
		} else {
			require.Equal(t, []string{"ops.so", "our_ops-" + want + ".dist-info/METADATA"}, tree(t, result.Dir))
		}
	}
}

func TestAReleaseThatCannotLoadFailsAndReplacesNoneThatCan(t *testing.T) {
	s, op := newSandbox(t), library(t, opSource)
	good, bad := s.wheel("ops-1.0", anyPython, files{"ops.so": op}), s.wheel("ops-2.0", anyPython, files{"unloadable.so": op})
	for _, step := range []struct{ wheel, problem, left string }{
		{bad, "is installed to no effect", "2.0"}, {good, "", "1.0"}, {bad, "was not installed", "1.0"},
	} {
		_, err := s.Package(t.Context(), request(t, step.wheel), tf215)
		if step.problem == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, step.problem)
			require.ErrorContains(t, err, "missing_symbols: unloadable.so does not link")
		}
		require.Equal(t, step.left, tf215.Build().Packages(false)[0].Version)
	}
}

func TestLibrariesInTheDataFolderMoveUpAsPipMovesThem(t *testing.T) {
	s, op := newSandbox(t), library(t, opSource)
	wheel := s.wheel("ops-1.0", anyPython, files{"ops-1.0.data/purelib/ops/a.so": op, "ops-1.0.data/platlib/ops/b.so": op})
	result, err := s.Package(t.Context(), request(t, wheel), tf215)
	require.NoError(t, err)
	require.Equal(t, []string{"ops/a.so", "ops/b.so"}, result.Libraries)
}
