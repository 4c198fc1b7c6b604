package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// BenchmarkCalls times calls in the last release, and in this tree with and without batching, in processes that
// take turns. For one caller the ratios should be at most 1.03, unless the difference is under 10 µs.
func BenchmarkCalls(b *testing.B) {
	trees := [2]string{checkout(b, lastRelease), harness.Root(b)}
	var programs [2]string
	for i, tree := range trees {
		programs[i] = filepath.Join(b.TempDir(), "calls")
		harness.Output(b, tree, "env", "CGO_ENABLED=0", "go", "build", "-o", programs[i], harness.Root(b, "tests/released/testdata/calls/main.go"))
	}
	exports := harness.Script(b, "hugging-face.sh")
	for _, model := range [][]string{
		{harness.Root(b, "tests/fixtures/mish")}, {harness.Root(b, "tests/fixtures/bert_tokenizer")},
		{harness.Root(b, "tests/fixtures/transformer")}, {"-optimize", exports + "/minilm"}, {"-optimize", exports + "/minilm_bert"},
	} {
		for _, how := range []string{"deadline=false", "deadline=true", "callers=16"} {
			b.Run(filepath.Base(model[len(model)-1])+"/"+how, func(b *testing.B) {
				start := func(tree int, options string) func() float64 {
					return startCaller(b, trees[tree], programs[tree], append([]string{"-" + how, "-options", options}, model...))
				}
				// Two processes of one program can differ by 5% for as long as they live.
				var sets [4][3]func() float64
				for i := range sets {
					sets[i] = [...]func() float64{start(0, "{}"), start(1, "{}"), start(1, `{"Batching": {}}`)}
				}
				var then, plain, batched []float64
				for b.Loop() {
					var took [3]float64
					ways := sets[len(then)%len(sets)]
					for i := range ways {
						way := (i + len(then)) % len(ways)
						took[way] = ways[way]()
					}
					then, plain, batched = append(then, took[0]), append(plain, took[1]/took[0]), append(batched, took[2]/took[0])
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(then)/1e3, "µs-released")
				b.ReportMetric(median(plain), "ratio")
				b.ReportMetric(median(batched), "ratio-batching")
			})
		}
	}
}

// startCaller returns a function that has the program take a turn, and gives its time for a call.
func startCaller(b *testing.B, tree, program string, args []string) func() float64 {
	cmd := exec.CommandContext(b.Context(), program, args...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+b.TempDir(), "OPBRIDGE_LIBRARY_PATH="+tree+"/build", "OPBRIDGE_PASSES=")
	in, err := cmd.StdinPipe()
	require.NoError(b, err)
	out, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	turn := func() (nanoseconds float64) {
		_, err := fmt.Fprintln(in)
		require.NoError(b, err)
		_, err = fmt.Fscan(out, &nanoseconds)
		require.NoError(b, err)
		return nanoseconds
	}
	turn()
	return turn
}
