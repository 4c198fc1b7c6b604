package released

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// BenchmarkStart times a service's start in this tree and in the last release, in fresh processes
// that take turns. Each tree has a cache of its own, which one untimed start fills. A load
// is timed through its first answer.
//
// The ratio is the median of this tree's time over the release's. It should be at most
// 1.15 for "cold_load", and below 1 for a second start of a rewritten model. "load" also
// warms up MiniLM's other signature, which the release leaves to its first call.
func BenchmarkStart(b *testing.B) {
	trees := [2]string{checkout(b, lastRelease), harness.Root(b)}
	var programs [2]string
	for i, tree := range trees {
		programs[i] = filepath.Join(b.TempDir(), "start")
		harness.Output(b, tree, "env", "CGO_ENABLED=0", "go", "build", "-o", programs[i], harness.Root(b, "tests/released/testdata/start/main.go"))
	}
	exports := harness.Script(b, "hugging-face.sh")
	miniLM, miniLMInputs, tokenizer := exports+"/minilm/model", exports+"/minilm/inputs", harness.Load(b, "bert_tokenizer")
	for _, test := range []struct {
		name string
		args []string
	}{
		{"load/minilm", []string{"-load", miniLMInputs, miniLM}},
		{"cold_load/minilm", []string{"-load", miniLMInputs, "-options", `{"SkipWarmUp": true}`, miniLM}},
		{"second_prepare/minilm_optimized", []string{"-optimize", miniLM}},
		{"second_load/minilm_optimized", []string{"-load", miniLMInputs, "-optimize", miniLM}},
		{"second_prepare/minilm_with_tokenizer", []string{exports + "/minilm_bert/model"}},
		{"second_prepare/bert_tokenizer", []string{tokenizer.Model}},
		{"second_load/bert_tokenizer", []string{"-load", tokenizer.Dir + "/inputs", tokenizer.Model}},
	} {
		b.Run(test.name, func(b *testing.B) {
			caches := [2]string{b.TempDir(), b.TempDir()}
			start := func(tree int) (milliseconds float64) {
				env := []string{"XDG_CACHE_HOME=" + caches[tree], "OPBRIDGE_LIBRARY_PATH=" + trees[tree] + "/build", "OPBRIDGE_PASSES="}
				result := harness.Run(b, env, programs[tree], test.args...)
				var nanoseconds float64
				var rewritten bool
				_, err := fmt.Sscan(result.Stdout, &nanoseconds, &rewritten)
				require.NoError(b, err, result)
				require.True(b, rewritten || slices.Contains(test.args, "-load"), "the model is not rewritten in %s", trees[tree])
				return nanoseconds / 1e6
			}
			start(0)
			start(1)
			var then, now, ratios []float64
			for b.Loop() {
				var took [2]float64
				first := len(ratios) % 2
				took[first], took[1-first] = start(first), start(1-first)
				then, now, ratios = append(then, took[0]), append(now, took[1]), append(ratios, took[1]/took[0])
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(then), "ms-released")
			b.ReportMetric(median(now), "ms-now")
			b.ReportMetric(median(ratios), "ratio")
		})
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
