package graph_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// anyBody writes a few nodes that are mostly sound, with any op and any edges.
func anyBody(t *rapid.T, inFunction bool) (text string) {
	names := []string{"a"}
	for i := range rapid.IntRange(0, 4).Draw(t, "nodes") {
		op := rapid.SampledFrom([]string{"f", "g", "Identity", "Neg", "Reshape", "While", "Unknown", "Enter"}).Draw(t, "op")
		inputs := []string{rapid.SampledFrom(names).Draw(t, "input")}
		if rapid.IntRange(0, 4).Draw(t, "fault") == 4 {
			inputs = rapid.SliceOfN(rapid.StringMatching(`\^?(a|n[0-2])(:y|:output)?(:0|:1|:99999999999)?`), 0, 2).Draw(t, "inputs")
		}
		text += fmt.Sprintf("n%d = %s(%s) %s;", i, op, strings.Join(inputs, ","), map[string]string{"While": "body=&g"}[op])
		output := fmt.Sprint("n", i)
		if inFunction {
			output += map[string]string{"f": ":result0:0", "g": ":result0:0", "Neg": ":y:0"}[op]
			if !strings.Contains(output, ":") {
				output += ":output:0"
			}
		}
		names = append(names, output)
	}
	if inFunction {
		return names[len(names)-1] + ";" + text + "end;"
	}
	return text
}

func TestAnyGraphCanBeReadAndInlined(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20151109"))
	rapid.Check(t, func(r *rapid.T) {
		g := parse(t, "a = Placeholder();"+anyBody(r, false)+"func f(a) "+anyBody(r, true)+"func g(a) "+anyBody(r, true))
		before := g.Verify()
		for node := range g.Nodes() {
			for _, input := range node.Inputs() {
				require.Nil(r, input.RecordedShape())
				require.Nil(r, input.ProvedShape())
				require.Empty(r, new(graph.Constants).Sources(input))
			}
		}
		for _, body := range g.Bodies {
			body.InlineCalls()
		}
		g.Commit()
		after := g.Verify()
		require.Empty(r, after.Since(before))
		require.Equal(r, len(after) == 0, len(graph.New(g.Meta).Verify()) == 0)
	})
}
