// Package structure holds the code to the layers in CONTRIBUTING.md. It needs no TensorFlow.
package structure

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const module = "github.com/opbridge-go/opbridge/"

func goList(t *testing.T, args ...string) []string {
	return strings.Split(harness.Output(t, harness.Root(t), "go", append([]string{"list"}, args...)...), "\n")
}

func TestTheLibraryNeedsNoCgoAndNoBinding(t *testing.T) {
	packages := []string{"./loader", "./abi", "./ops", "./savedmodel", "./inference", "./serving/...", "./cmd/opbridge"}
	format := "{{if not .Standard}}{{.ImportPath}} {{len .CgoFiles}}{{end}}"
	listed := goList(t, append([]string{"-deps", "-f", format}, packages...)...)
	require.Contains(t, listed, module+"internal/tf/capi 0")
	for _, line := range listed {
		require.NotRegexp(t, `graft|tensorflow`, line)
		// purego uses cgo when a program has it on, and does without otherwise.
		require.Regexp(t, ` 0$|^github.com/ebitengine/purego/`, line)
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
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		fields := strings.Fields(line)
		from := strings.TrimPrefix(fields[0], module)
		require.NotEqual(t, -1, layerOf(from), "%s is in no layer", from)
		for _, path := range fields[1:] {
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
		"./abi":                {runtime, linker}, // it runs no foreign code
		"./ops":                {runtime, linker},
		"./internal/plan":      {runtime, linker, "internal/sys/child"},
		"./internal/model/...": {runtime, linker},
		"./loader":             {"cops"}, // a service holds no compiler driver
		"./savedmodel":         {"cops"},
		"./inference":          {"cops"},
	} {
		reached := goList(t, "-deps", from)
		for _, pkg := range barred {
			require.NotContains(t, reached, module+pkg, from)
		}
	}
}

func TestOnlyTheProtocolHasANetworkLibrary(t *testing.T) {
	require.Contains(t, goList(t, "-deps", "./serving/tfserving"), "net")
	require.NotContains(t, goList(t, "-deps", "./abi", "./loader", "./ops", "./savedmodel", "./inference", "./serving"), "net")
}

func TestOnlyTheLowestLayerDependsOnTheSystem(t *testing.T) {
	files := func(system string) []string {
		const format = `{{.ImportPath}} {{.GoFiles}} {{.SFiles}}`
		listed := harness.Output(t, harness.Root(t), "env", "GOOS="+system, "CGO_ENABLED=0", "go", "list", "-f", format,
			"./abi", "./cops", "./loader", "./ops", "./savedmodel", "./inference", "./serving/...", "./cmd/...", "./internal/...")
		return slices.DeleteFunc(strings.Split(listed, "\n"), func(line string) bool { return strings.HasPrefix(line, module+"internal/sys") })
	}
	require.Equal(t, files("linux"), files("darwin"))
	require.Equal(t, files("linux"), files("windows"))
}
