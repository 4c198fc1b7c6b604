package packages

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// export returns one of the models that generate.sh writes.
func export(t *testing.T, name string) *harness.Fixture {
	return harness.Load(t, "../packages/testdata/"+name)
}

// unknownForest returns the export of forests, changed so that only the vendor's package runs it.
func unknownForest(t *testing.T) *harness.Fixture {
	forest := export(t, "forests")
	forest.Model = forest.Copy(t, t.TempDir(), "model")
	headers, _ := filepath.Glob(filepath.Join(forest.Model, "assets/????????????????header.pb"))
	require.Len(t, headers, 1)
	harness.Write(t, harness.Calibrated(harness.Read(t, headers[0])), headers[0])
	return forest
}

func (u *user) getsPythonsResults(export *harness.Fixture) {
	u.t.Helper()
	require.NotContains(u.t, export.Run(u.t, u.env, export.Model).Stderr, "opbridge:")
}

func TestScaNNFromAnEmptyCacheAndThenForests(t *testing.T) {
	u, scann, forests := newUser(t), export(t, "scann"), export(t, "forests")
	u.exits(0, "install", "tensorflow", "--for", scann.Model)
	u.getsPythonsResults(scann)

	u.exits(0, "install", "--for", forests.Model)
	require.Equal(t, []string{"tensorflow-cpu 2.20.0", "scann 1.4.2"}, u.installed(), "our own ops serve it")
	require.Contains(t, u.exits(0, "inspect", forests.Model).Stdout, "rewritten")

	unknown := unknownForest(t)
	require.Equal(t, "opbridge install --for "+unknown.Model, u.follow(u.exits(1, "inspect", unknown.Model)))
	u.getsPythonsResults(unknown)
	require.NotContains(t, u.exits(0, "inspect", forests.Model).Stdout, "rewritten", "the package now serves both")
	u.getsPythonsResults(forests)
	all := []string{"tensorflow-cpu 2.20.0", "scann 1.4.2", "ydf-tf 2.20.0"}
	require.Equal(t, all, u.installed())

	result := u.exits(1, "install", "--for", scann.Model, "--for", export(t, "tensorflow_io").Model)
	require.Contains(t, result.Stderr, "TensorFlow 2.16.1 with tensorflow-io==0.37.1, scann==1.3.2 would serve every model")
	require.Equal(t, all, u.installed(), "it never changes TensorFlow")

	u.exits(0, "uninstall", "tensorflow")
	require.Empty(t, u.installed())
}

func TestEachExportFromAnEmptyCache(t *testing.T) {
	for name, model := range map[string]*harness.Fixture{
		"forests": unknownForest(t), "recommenders_addons": export(t, "recommenders_addons"), "tensorflow_io": export(t, "tensorflow_io"),
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			result := u.exits(0, "install", "tensorflow", "--for", model.Model)
			require.NotContains(t, result.Stderr, "missing_symbols", "all of the package's libraries link to that build")
			u.getsPythonsResults(model)
		})
	}
}

func TestOneRuntimeForAllInPlaceOfCondas(t *testing.T) {
	u, args := newUser(t, "CONDA_PREFIX="+harness.Script(t, "runtime.sh", "conda:2.19.1")), []string{"install"}
	exports := []*harness.Fixture{export(t, "scann"), unknownForest(t), export(t, "recommenders_addons"), export(t, "tensorflow_io")}
	for _, model := range exports {
		args = append(args, "--for", model.Model)
	}
	// ScaNN has a release for this version of TensorFlow, but it does not link to this build of it.
	require.Contains(t, u.exits(1, "inspect", exports[0].Model).Stderr, "`opbridge install tensorflow --for")
	require.Contains(t, u.exits(1, args[:3]...).Stderr, "`opbridge install tensorflow --for")
	require.Empty(t, u.installed())

	u.follow(u.exits(1, args...))
	for _, model := range exports {
		u.getsPythonsResults(model)
	}
}
