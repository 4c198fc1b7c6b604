//go:build slow

package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestANameInAModelCannotForgeALine(t *testing.T) {
	mish := harness.Load(t, "mish")
	for name, forge := range forgeries {
		t.Run(name, func(t *testing.T) {
			model := mish.Edit(t, func(model *tfpb.SavedModel) { forge(model.GetMetaGraphs()[0]) })
			run := []string{"run", model, "--input", mish.Dir + "/inputs/x.npy"}
			commands := [][]string{
				{"inspect", model}, {"inspect", model, "--json"}, {"inspect", model, "--tags", "other"},
				{"convert", model, t.TempDir()}, {"optimize", model, t.TempDir()},
				{"run", model}, {"run", model, "--signature", "other"}, run,
			}
			switch name {
			case "the signature, tags and version":
				commands = append(commands, append(run, "--out", t.TempDir()), append(run, "--expect", t.TempDir()))
			case "an op":
				commands = append(commands, append(run, "--mode", "none"), []string{"convert", model, t.TempDir(), "--keep-other-ops"})
			}
			var all strings.Builder
			for _, args := range commands {
				result := harness.Command(t, []string{"TF_CPP_MIN_LOG_LEVEL=3"}, args...)
				requireNoForgery(t, fmt.Sprintf("%q\n%v", args, result))
				require.True(t, args[len(args)-1] != "--json" || result.Stdout == "" || json.Valid([]byte(result.Stdout)))
				all.WriteString(result.String())
			}
			require.Contains(t, all.String(), `\nFORGED`, "the name is shown")
		})
	}
}
