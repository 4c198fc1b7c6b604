package examples

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// BenchmarkFirstCall gives the time to load a model and of its first two calls, with and without warming up.
func BenchmarkFirstCall(b *testing.B) {
	models := harness.Output(b, harness.Root(b), "scripts/hugging-face.sh")
	for _, name := range []string{"minilm", "minilm_bert"} {
		for _, skip := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/SkipWarmUp=%t", name, skip), func(b *testing.B) {
				times := map[string]time.Duration{}
				for b.Loop() {
					start := time.Now()
					model := must(inference.Load(b.Context(), filepath.Join(models, name, "model"), &inference.Options{SkipWarmUp: skip}))
					times["load-ms"] += time.Since(start)
					inputs := tensors{}
					for key, input := range model.Info().Signatures["serving_default"].Inputs {
						text := `["How long does the first call of a model take?"]`
						if input.Type != "string" {
							text = "[[1" + strings.Repeat(",1", 11) + "]]"
						}
						inputs[key] = must(inference.Parse([]byte(text), input))
					}
					for _, unit := range []string{"first-ms", "second-ms"} {
						start = time.Now()
						must(model.Call(b.Context(), "", inputs))
						times[unit] += time.Since(start)
					}
					require.NoError(b, model.Close())
				}
				for unit, total := range times {
					b.ReportMetric(1000*total.Seconds()/float64(b.N), unit)
				}
			})
		}
	}
}
