// Package structure holds the code to the layers in CONTRIBUTING.md. It needs no TensorFlow.
package structure

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const module = "github.com/opbridge-go/opbridge/"

// goPackage is what `go list` says of a package.
type goPackage struct {
	Standard                bool
	Imports, Deps, CgoFiles []string
}

var listed map[string]goPackage

// packages returns ours and all that they depend on, by import path. The tests share one listing.
func packages(t *testing.T) map[string]goPackage {
	if listed != nil {
		return listed
	}
	all := map[string]goPackage{}
	output := harness.Output(t, harness.Root(t), "go", "list", "-deps", "-json=ImportPath,Standard,Imports,Deps,CgoFiles", "./...")
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var entry struct {
			ImportPath string
			goPackage
		}
		require.NoError(t, decoder.Decode(&entry))
		all[entry.ImportPath] = entry.goPackage
	}
	listed = all
	return listed
}

// reachedFrom returns the import paths of some of our packages and of all that they depend on.
// A name that ends in "/..." takes in the packages below it.
func reachedFrom(t *testing.T, names ...string) (reached []string) {
	for _, name := range names {
		folder, below := strings.CutSuffix(module+name, "/...")
		before := len(reached)
		for path, pkg := range packages(t) {
			if path == folder || below && within(path, folder) {
				reached = append(append(reached, path), pkg.Deps...)
			}
		}
		require.Greater(t, len(reached), before, "%s names no package", name)
	}
	return slices.Compact(slices.Sorted(slices.Values(reached)))
}

func TestTheLibraryNeedsNoCgoAndNoBinding(t *testing.T) {
	reached := reachedFrom(t, "loader", "abi", "ops", "savedmodel", "inference", "serving/...", "cmd/opbridge")
	require.Contains(t, reached, module+"internal/tf/capi")
	for _, path := range reached {
		require.NotRegexp(t, `graft|tensorflow`, path)
		// purego uses cgo when a program has it on, and does without otherwise.
		if pkg := packages(t)[path]; !pkg.Standard && !strings.HasPrefix(path, "github.com/ebitengine/purego/") {
			require.Empty(t, pkg.CgoFiles, path)
		}
	}
}

// layers lists the packages from the bottom up. One may import those of its own layer and below.
var layers = [][]string{
	{"internal/sys"},
	{"abi", "internal/tf"},
	{"internal/op", "internal/calls"},
	{"internal/model"},
	{"internal/plan"},
	{"internal/source"},
	{"internal/provide"},
	{"internal/prepare"},
	{"ops", "cops"},
	{"loader"},
	{"savedmodel", "ops/tfop"},
	{"inference"},
	{"serving"},
	{"serving/tfserving"},
	{"cmd", "internal/cmd", "examples", "tests"},
}

func within(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// layerOf returns the layer of the deepest folder that holds a package, or -1.
func layerOf(pkg string) int {
	layer, depth := -1, 0
	for i, folders := range layers {
		for _, folder := range folders {
			if within(pkg, folder) && len(folder) > depth {
				layer, depth = i, len(folder)
			}
		}
	}
	return layer
}

func TestImportsKeepToTheLayers(t *testing.T) {
	require.Contains(t, packages(t), module+"loader")
	for importer, pkg := range packages(t) {
		from, ours := strings.CutPrefix(importer, module)
		if !ours {
			continue
		}
		require.NotEqual(t, -1, layerOf(from), "%s is in no layer", from)
		for _, path := range pkg.Imports {
			if to, ours := strings.CutPrefix(path, module); ours {
				require.LessOrEqual(t, layerOf(to), layerOf(from), "%s imports %s", from, to)
			}
			if path == "unsafe" && !strings.HasSuffix(from, "pb") {
				require.True(t, from == "internal/tf/capi" || within(from, "internal/sys"), "%s imports unsafe", from)
			}
		}
	}
}

func TestPackagesStayClearOfWhatTheyMustNotReach(t *testing.T) {
	const runtime, linker = "internal/tf/capi", "internal/sys/linker"
	for from, barred := range map[string][]string{
		"abi":                {runtime, linker}, // it runs no foreign code
		"ops":                {runtime, linker},
		"internal/plan":      {runtime, linker, "internal/sys/child"},
		"internal/model/...": {runtime, linker},
		"loader":             {"cops"}, // a service holds no compiler driver
		"savedmodel":         {"cops"},
		"inference":          {"cops"},
	} {
		reached := reachedFrom(t, from)
		for _, pkg := range barred {
			require.NotContains(t, reached, module+pkg, from)
		}
	}
}

func TestOnlyTheProtocolHasANetworkLibrary(t *testing.T) {
	require.Contains(t, reachedFrom(t, "serving/tfserving"), "net")
	require.NotContains(t, reachedFrom(t, "abi", "loader", "ops", "savedmodel", "inference", "serving"), "net")
}

func TestOnlyTheLowestLayerDependsOnTheSystem(t *testing.T) {
	files := func(system string) []string {
		const format = `{{.ImportPath}} {{.GoFiles}} {{.SFiles}}`
		lines := harness.Output(t, harness.Root(t), "env", "GOOS="+system, "CGO_ENABLED=0", "go", "list", "-find", "-f", format,
			"./abi", "./cops", "./loader", "./ops", "./savedmodel", "./inference", "./serving/...", "./cmd/...", "./internal/...")
		return slices.DeleteFunc(strings.Split(lines, "\n"), func(line string) bool { return strings.HasPrefix(line, module+"internal/sys") })
	}
	linux := files("linux")
	require.Equal(t, linux, files("darwin"))
	require.Equal(t, linux, files("windows"))
}
