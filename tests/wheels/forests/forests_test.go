// Package forests holds our forest ops to the vendors' real wheels.
package forests

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var (
	firstSeed = flag.Int("first", 0, "the first seed")
	rounds    = flag.Int("rounds", 1, "how many times as many forests to train")
)

// python runs a script of this folder in one of the environments of scripts/python.sh.
func python(t testing.TB, environment, script string, args ...string) string {
	// The tests' runtime is on the path, where it would take the place of Python's own.
	command := []string{"-u", "LD_LIBRARY_PATH", harness.Script(t, "python.sh", environment), "-B", "-m", "tests.wheels.forests." + script}
	return harness.Output(t, harness.Root(t), "env", append(command, args...)...)
}

func TestRandomForestsGiveTheVendorsResults(t *testing.T) {
	t.Setenv("OPBRIDGE_LIBRARY_PATH", filepath.Dir(harness.Library(t)))
	// A round has each of a script's kinds of forest once, and ydf's twice.
	for _, source := range []struct {
		environment, script string
		count               int
	}{{"ydf", "ydf_models", 46}, {"packages", "keras_models", 8}, {"old-forests", "keras_models", 6}} {
		root, count := t.TempDir(), source.count**rounds
		python(t, source.environment, source.script, root, strconv.Itoa(*firstSeed), strconv.Itoa(count))
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			t.Run(fmt.Sprint(source.environment, "/", seed), func(t *testing.T) {
				requireSameResults(t, harness.LoadFrom(t, filepath.Join(root, strconv.Itoa(seed))))
			})
		}
	}
}

func requireSameResults(t *testing.T, f *harness.Fixture) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var about struct{ About string }
	require.NoError(t, json.Unmarshal(harness.Read(t, f.Dir, "case.json"), &about))
	t.Log(about.About)

	native := harness.Serve(t, f.Model, nil)
	require.Positive(t, harness.RunnableOps(t, native.Info().Dir)[forest.Forest])
	require.NoError(t, f.Call(t.Context(), native), "natively")

	converted, err := savedmodel.Convert(t.Context(), f.Model, filepath.Join(t.TempDir(), "converted"))
	require.NoError(t, err)
	require.Zero(t, harness.RunnableOps(t, converted.Dir)[forest.Forest])
	require.NoError(t, f.Call(t.Context(), harness.Serve(t, converted.Dir, nil)), "converted")
}
