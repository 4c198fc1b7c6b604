package released

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// thenAndNow returns what the last release's command and this tree's print for the same arguments.
func thenAndNow(t *testing.T, args ...string) (then, now string) {
	then = succeedsIn(t, lastRelease, withItsKernels(t, lastRelease), args...)
	result := harness.Command(t, nil, args...)
	require.Zero(t, result.Code, result)
	return then, result.Stdout
}

func TestEveryCommandAndFlagIsStillThere(t *testing.T) {
	listedCommand, listedFlag := regexp.MustCompile(`(?m)^  ([a-z]+)  `), regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[a-z-]+) `)
	names := func(pattern *regexp.Regexp, help string) (all []string) {
		for _, match := range pattern.FindAllStringSubmatch(help, -1) {
			all = append(all, match[1])
		}
		require.NotEmpty(t, all, help)
		return all
	}
	then, now := thenAndNow(t, "help")
	require.Subset(t, names(listedCommand, now), names(listedCommand, then))
	for _, command := range names(listedCommand, then) {
		then, now := thenAndNow(t, "help", command)
		require.Subset(t, names(listedFlag, now), names(listedFlag, then), command)
	}
}

// fieldsOf returns the path of every field in a JSON text. The elements of a list share one path.
func fieldsOf(t *testing.T, text string) []string {
	var document any
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	paths := map[string]bool{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		paths[path] = true
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				// A key such as Opbridge>Dense is an op's name: data, not a field.
				if !strings.Contains(key, ">") {
					walk(path+"."+key, field)
				}
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		}
	}
	walk("", document)
	return slices.Sorted(maps.Keys(paths))
}

func TestJSONResultsKeepTheirFields(t *testing.T) {
	mish := harness.Load(t, "mish")
	for _, args := range [][]string{
		{"inspect", mish.Model}, append([]string{"run", mish.Model}, mish.InputFlags()...), {"doctor"},
		{"convert", mish.Model, t.TempDir(), "--overwrite"}, {"optimize", harness.Load(t, "transformer").Model, t.TempDir(), "--overwrite"},
	} {
		then, now := thenAndNow(t, append(args, "--json")...)
		require.Subset(t, fieldsOf(t, now), fieldsOf(t, then), args[0])
	}
}
