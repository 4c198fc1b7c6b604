package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/locate"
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
	require.Equal(t, []string{result.Dir}, locate.PackageDirs("2.15.0"))
}

func TestAWheelForAnotherPythonServes(t *testing.T) {
	s := newSandbox(t)
	s.wheel("our_ops-1.0", "cp312-cp312-"+platform, files{"ops.so": library(t, opSource)})
	s.wheel("our_ops-2.0", "cp311-cp311-"+platform, files{"other.so": library(t, opSource)})
	for _, version := range []string{"1.0", "2.0"} {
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

func TestPipIgnoresTheWorkingDirectory(t *testing.T) {
	s := newSandbox(t)
	s.wheel("our_ops-1.0", anyPython, files{"ops.so": library(t, opSource)})
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("pip.py", []byte("raise SystemExit('not pip')"), 0o644))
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
	members := files{"tensorflow_text/_ops.so": library(t, opSource+cxxSource)}
	s.wheel("tensorflow_text-2.15.0", anyPython, members)
	newest := s.wheel("tensorflow_text-2.19.0", anyPython, members)
	result, err := s.Package(t.Context(), request(t, "tensorflow_text"), tf215)
	require.NoError(t, err)
	require.Equal(t, "2.15.0", result.Version)

	result, err = s.Package(t.Context(), request(t, newest), tf215)
	require.NoError(t, err)
	require.Len(t, result.Notes, 1)
	require.Contains(t, result.Notes[0], "version_mismatch")

	_, err = s.Package(t.Context(), request(t, "tensorflow-addons"), &capi.Runtime{Version: "2.19.1"})
	require.ErrorContains(t, err, "opbridge provides Addons' ops itself")
}

// cxxSource makes a library one of those that are tied to one TensorFlow.
const cxxSource = "void _ZN10tensorflow8OpKernelD2Ev(void); void destroy(void) { _ZN10tensorflow8OpKernelD2Ev(); }"
