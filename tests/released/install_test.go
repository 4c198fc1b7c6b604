package released

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestInstalledRuntimesAndPackagesStillServe(t *testing.T) {
	// The first release did not record which build of TensorFlow a package was installed for.
	for release, use := range map[string]string{firstRelease: "for any build of ", lastRelease: "for tensorflow-cpu-"} {
		t.Run(release, func(t *testing.T) { requireInstallServes(t, release, use) })
	}
}

func requireInstallServes(t *testing.T, release, packageUse string) {
	runtime, err := capi.Open()
	require.NoError(t, err)
	// A wheel of a few kilobytes, whose library brings in the runtime under test.
	dir, lib := t.TempDir(), harness.Env(t, "OPBRIDGE_TF")+"/lib"
	library := harness.Compile(t, dir+"/tf.so", "int unused;", "-Wl,--no-as-needed,-rpath,"+lib, lib+"/"+locate.CLibrary)
	wheels := []string{
		harness.Wheel(t, dir, "tensorflow_cpu-"+runtime.Version, map[string]string{
			"tensorflow/" + locate.WheelLibrary: library, "tensorflow/" + locate.Framework: library,
		}),
		harness.Wheel(t, dir, "team_ops-1.0", map[string]string{"team_ops-1.0.data/purelib/team/ops.so": harness.OpLibrary(t, dir+"/ops.so")}),
	}
	env := []string{"XDG_CACHE_HOME=" + t.TempDir(), "OPBRIDGE_TF=", "LD_LIBRARY_PATH="}
	for _, wheel := range wheels {
		succeedsIn(t, release, env, "install", wheel)
	}

	succeeds := func(args ...string) string {
		result := harness.Command(t, env, args...)
		require.Zero(t, result.Code, result)
		return result.Stdout
	}
	mish := harness.Load(t, "mish")
	model := mish.WithOps(t, "Addons>Mish", "TeamOp")
	require.Contains(t, succeeds(append([]string{"run", model}, mish.InputFlags()...)...), "7")
	require.Contains(t, succeeds("install", "--for", model), "can run")
	require.Regexp(t, `tensorflow-cpu +\S+ +default runtime .*\nteam-ops +1.0 +`+packageUse, succeeds("list"))
	succeeds("uninstall", "team-ops", "tensorflow")
	require.Equal(t, "Nothing is installed.\n", succeeds("list"))
}
