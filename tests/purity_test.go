package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const module = "github.com/opbridge-go/opbridge/"

func goList(t *testing.T, args ...string) []string {
	return strings.Split(harness.Output(t, harness.Root(t), "go", append([]string{"list"}, args...)...), "\n")
}

func TestTheLibraryNeedsNoCgoAndNoBinding(t *testing.T) {
	packages := []string{"./loader", "./abi", "./ops", "./savedmodel", "./cmd/opbridge"}
	format := "{{if not .Standard}}{{.ImportPath}} {{len .CgoFiles}}{{end}}"
	listed := goList(t, append([]string{"-deps", "-f", format}, packages...)...)
	require.Contains(t, listed, module+"internal/capi 0")
	for _, line := range listed {
		require.NotRegexp(t, `graft|tensorflow`, line)
		// purego uses cgo when a program has it on, and does without otherwise.
		require.Regexp(t, ` 0$|^github.com/ebitengine/purego/`, line)
	}
}

func TestImportsKeepTheirDirections(t *testing.T) {
	// What each public package may import of the others.
	allowed := map[string][]string{
		"abi": nil, "cops": nil, "ops": nil,
		"loader":     {"abi", "cops", "ops"},
		"savedmodel": {"abi", "loader", "ops"},
		"ops/tfop":   {"loader", "ops"},
	}
	seen := 0
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		fields := strings.Fields(strings.ReplaceAll(line, module, ""))
		from := fields[0]
		may, public := allowed[from]
		if public {
			seen++
		}
		for _, to := range fields[1:] {
			if _, toPublic := allowed[to]; public && toPublic {
				require.Contains(t, may, to, "%s imports %s", from, to)
			}
			require.False(t, from == "abi" && strings.HasPrefix(to, "internal/capi"), "abi runs no foreign code")
			require.False(t, to == "unsafe" && !slices.Contains([]string{"internal/capi", "internal/tfpb"}, from), "%s imports unsafe", from)
		}
	}
	require.Len(t, allowed, seen)
}

// This program links both, and would have panicked at start-up had they collided.
func TestOurProtosLiveBesideTheBindings(t *testing.T) {
	for _, name := range []protoreflect.FullName{"tensorflow.SavedModel", "opbridge.tfpb.SavedModel"} {
		_, err := protoregistry.GlobalTypes.FindMessageByName(name)
		require.NoError(t, err)
	}
}
