package locate

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// machine makes an empty machine under a temporary folder, with the given files.
func machine(t *testing.T, files ...string) string {
	root := filepath.Join(t.TempDir(), "é machine")
	for _, name := range []string{"OPBRIDGE_TF", "LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"} {
		t.Setenv(name, "")
	}
	t.Setenv("XDG_CACHE_HOME", root+"/cache")
	systemRoot = root
	t.Cleanup(func() { systemRoot = "/" })
	for _, file := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, file), nil, 0o644))
	}
	return root
}

func TestRuntimesComeInOrderAndOnce(t *testing.T) {
	const venv = "/venv/lib/python3.11/site-packages/tensorflow"
	root := machine(t, "chosen/lib/libtensorflow.so.2", "chosen/include/tensorflow/c/c_api.h",
		"path/libtensorflow.so.2", "opt/tf/libtensorflow.so.2", "etc/ld.so.conf.d/tf.conf",
		"usr/local/lib/libtensorflow.so.2", "conda/lib/libtensorflow.so.2", "conda/lib/libtensorflow_cc.so.2",
		"cache/opbridge/runtimes/a/lib/libtensorflow_cc.so.2", "cache/opbridge/runtimes/b/lib/libtensorflow_cc.so.2",
		venv+"/libtensorflow_cc.so.2", venv+"/include/tensorflow/c/c_api.h")
	require.NoError(t, os.WriteFile(root+"/etc/ld.so.conf.d/tf.conf", []byte("# TF\n /opt/tf # here\n"), 0o644))
	require.NoError(t, os.Symlink("b", root+"/cache/opbridge/runtimes/default"))
	require.NoError(t, os.Symlink("chosen/lib", root+"/alias"))
	t.Setenv("OPBRIDGE_TF", root+"/chosen")
	t.Setenv("LD_LIBRARY_PATH", root+"/alias:"+root+"/path")
	t.Setenv("CONDA_PREFIX", root+"/conda")
	t.Setenv("VIRTUAL_ENV", root+"/venv")

	found, err := Runtimes()
	require.NoError(t, err)
	require.Equal(t, []Installation{
		{root + "/chosen/lib/libtensorflow.so.2", root + "/chosen/include", "OPBRIDGE_TF"},
		{root + "/path/libtensorflow.so.2", "", "LD_LIBRARY_PATH"},
		{root + "/opt/tf/libtensorflow.so.2", "", "the system's library folders"},
		{root + "/usr/local/lib/libtensorflow.so.2", "", "the system's library folders"},
		{root + "/cache/opbridge/runtimes/b/lib/libtensorflow_cc.so.2", "", "opbridge's cache"},
		{root + "/conda/lib/libtensorflow.so.2", "", "the active conda environment"},
		{root + venv + "/libtensorflow_cc.so.2", root + venv + "/include", "the active virtual environment"},
	}, found)
}

func TestAWheelIsFoundByEitherFolder(t *testing.T) {
	root := machine(t, "wheel/tensorflow/libtensorflow_cc.so.2")
	t.Chdir(root)
	for _, dir := range []string{root + "/wheel", root + "/wheel/tensorflow/", "wheel"} {
		found, err := At(dir)
		require.NoError(t, err)
		require.Equal(t, root+"/wheel/tensorflow/libtensorflow_cc.so.2", found.Library)
	}
}

func TestAWrongSettingSelectsNoOtherRuntime(t *testing.T) {
	root := machine(t, "usr/lib/libtensorflow.so.2", "old/tensorflow/libtensorflow_framework.so.2")
	for dir, cause := range map[string]string{"/old": "2.12 or later", "/absent": "no such file"} {
		t.Setenv("OPBRIDGE_TF", root+dir)
		found, err := Runtimes()
		require.Empty(t, found)
		require.ErrorIs(t, err, ErrNoRuntime)
		require.ErrorContains(t, err, "OPBRIDGE_TF")
		require.ErrorContains(t, err, cause)
	}
}

func TestTheWorkingDirectoryIsNotSearched(t *testing.T) {
	t.Chdir(machine(t, "libtensorflow.so.2", "lib/libtensorflow.so.2"))
	t.Setenv("LD_LIBRARY_PATH", ":.:lib")
	_, err := Runtimes()
	require.ErrorIs(t, err, ErrNoRuntime)
	require.ErrorContains(t, err, "opbridge install tensorflow")
}

func paths(packages []Package) (found []string) {
	for _, pkg := range packages {
		found = append(found, pkg.Path())
	}
	return found
}

func TestPackagesLeaveOutOtherVersionsAndUnfinishedWork(t *testing.T) {
	const packages = "/cache/opbridge/packages"
	root := machine(t, packages+"/2.15.0/text/a.so", packages+"/2.15.0/.staging/a.so", packages+"/2.19.1/other/a.so")
	require.Equal(t, []string{root + packages + "/2.15.0/text"}, paths(Build{Version: "2.15.0"}.Packages(false)))
	require.Empty(t, Build{Version: "2.8.0"}.Packages(false))
	require.Empty(t, Build{}.Packages(false))
}

func TestBuildsShareOnlyThePackagesOfEarlierReleases(t *testing.T) {
	const packages = "/cache/opbridge/packages/"
	root := machine(t, packages+"2.15.0/old/a.so", packages+"2.15.0/ops/a.so",
		"a/"+CLibrary, "a/"+WheelLibrary, "b/"+CLibrary, "copy/"+CLibrary)
	for dir, content := range map[string]string{"a": "one", "b": "another", "copy": "one"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, dir, Framework), []byte(content), 0o644))
	}
	build := func(library string) Build { return Build{"2.15.0", filepath.Join(root, library)} }
	own := root + packages + build("a/"+CLibrary).Folder() + "/ops"
	require.NoError(t, os.MkdirAll(own, 0o755))
	for library, want := range map[string]string{
		"a/" + CLibrary: own, "a/" + WheelLibrary: own, "copy/" + CLibrary: own, "b/" + CLibrary: root + packages + "2.15.0/ops",
	} {
		require.Equal(t, []string{root + packages + "2.15.0/old", want}, paths(build(library).Packages(false)), library)
	}
}

func TestPackagesAreFoundInTheRuntimesPythonEnvironment(t *testing.T) {
	const site = "/lib/python3.11/site-packages/"
	root := machine(t, "venv"+site+"tensorflow/"+WheelLibrary, "conda/lib/"+CLibrary, "conda/conda-meta/history", "prefix/lib/"+CLibrary)
	for _, environment := range []string{"/venv", "/conda", "/prefix"} {
		for name, files := range map[string][2]string{
			"ops-1.0": {"tensorflow", "ops/a.so"}, "keras-3.0": {"tensorflow", "keras/a.py"}, "numpy-2.0": {"blas", "numpy/a.so"},
		} {
			require.NoError(t, os.CopyFS(root+environment+site+name+".dist-info", fstest.MapFS{
				"METADATA": {Data: []byte("Requires-Dist: " + files[0])}, "RECORD": {Data: []byte(files[1] + ",,")},
			}))
		}
	}
	for library, want := range map[string][]string{
		"/venv" + site + "tensorflow/" + WheelLibrary: {root + "/venv" + site + "ops-1.0.dist-info"},
		"/conda/lib/" + CLibrary:                      {root + "/conda" + site + "ops-1.0.dist-info"},
		"/prefix/lib/" + CLibrary:                     nil,
	} {
		require.Equal(t, want, paths(Build{"2.15.0", root + library}.Packages(true)), library)
	}
}

func TestUnshadow(t *testing.T) {
	root := machine(t, "path/"+CLibrary)
	require.Empty(t, Unshadow())
	t.Setenv("OPBRIDGE_TF", root+"/path")
	t.Setenv("LD_LIBRARY_PATH", "/absent:"+root+"/path")
	require.Equal(t, "take "+root+"/path out of LD_LIBRARY_PATH and unset OPBRIDGE_TF", Unshadow())

	root = machine(t, "usr/lib/"+CLibrary)
	require.Equal(t, "set OPBRIDGE_TF to "+root+"/cache/opbridge/runtimes/default", Unshadow())
	t.Setenv("OPBRIDGE_TF", root+"/cache/opbridge/runtimes/default")
	require.Empty(t, Unshadow())
}

func TestHasGPU(t *testing.T) {
	machine(t, "dev/nvidia0")
	require.True(t, HasGPU())

	const device = "/sys/bus/pci/devices/0000:01:00.0/"
	for ids, want := range map[[2]string]bool{
		{"0x10de\n", "0x030200\n"}: true,
		{"0x10de\n", "0x040300\n"}: false, // NVIDIA's audio
		{"0x8086\n", "0x030000\n"}: false, // Intel's graphics
	} {
		root := machine(t, "dev/nvidiactl", device+"vendor")
		require.NoError(t, os.WriteFile(root+device+"vendor", []byte(ids[0]), 0o644))
		require.NoError(t, os.WriteFile(root+device+"class", []byte(ids[1]), 0o644))
		require.Equal(t, want, HasGPU(), ids)
	}
}

func TestABundleComesBeforeWhatTheMachineHas(t *testing.T) {
	const bundle, cached = "/app/" + BundleName, "/cache/opbridge/packages/2.22.0"
	root := machine(t, "path/libtensorflow.so.2", bundle+"/lib/libtensorflow.so.2", "usr/lib/libtensorflow.so.2",
		bundle+"/packages/2.22.0/text/a.so", cached+"/text/a.so", cached+"/forests/a.so")
	t.Setenv("LD_LIBRARY_PATH", root+"/path")
	executable = func() (string, error) { return root + "/app/service", nil }
	t.Cleanup(func() { executable = os.Executable })

	found, err := Runtimes()
	require.NoError(t, err)
	require.Equal(t, []Installation{
		{root + "/path/libtensorflow.so.2", "", "LD_LIBRARY_PATH"},
		{root + bundle + "/lib/libtensorflow.so.2", "", "the bundle beside the program"},
		{root + "/usr/lib/libtensorflow.so.2", "", "the system's library folders"},
	}, found)
	require.Equal(t, []string{root + cached + "/forests", root + bundle + "/packages/2.22.0/text"}, paths(Build{Version: "2.22.0"}.Packages(false)))
}
