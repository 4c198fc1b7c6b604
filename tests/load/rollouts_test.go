package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// BenchmarkRollouts gives the resident memory of a fresh process after its first and its twentieth rollout of a
// 90 MB model under load. Their ratio should be at most 1.1. The worst ratio is that of the highest of the twenty.
func BenchmarkRollouts(b *testing.B) {
	const childVariable = "OPBRIDGE_TEST_ROLLOUTS"
	for _, test := range []struct {
		name, export string
		loader       []loader.Option
		inputs       func(testing.TB, int) map[string]inference.Tensor
	}{
		{"minilm", "minilm", nil, rolloutTokens},
		{"minilm_optimized", "minilm", []loader.Option{savedmodel.WithOptimization()}, rolloutTokens},
		{"minilm_with_tokenizer", "minilm_bert", nil, rolloutText},
	} {
		for _, oneDNN := range []string{"1", "0"} {
			b.Run(test.name+"/onednn="+oneDNN, func(b *testing.B) {
				if dir := os.Getenv(childVariable); dir != "" {
					r := rollouts{dir: dir, options: &inference.Options{Loader: test.loader}}
					for _, length := range []int{8, 16, 50, 128, 250} {
						r.requests = append(r.requests, test.inputs(b, length))
					}
					sizes := r.run(b, 20, "VmRSS")
					fmt.Println("resident:", sizes[0], sizes[len(sizes)-1], slices.Max(sizes), sizes)
					return
				}
				result := harness.Run(b, []string{
					childVariable + "=" + filepath.Join(harness.Script(b, "hugging-face.sh"), test.export, "model"),
					"OPBRIDGE_LIBRARY_PATH=" + filepath.Dir(harness.Library(b)), "TF_ENABLE_ONEDNN_OPTS=" + oneDNN, "OPBRIDGE_PASSES=",
				}, os.Args[0], "-test.run=^$", "-test.benchtime=1x", "-test.bench=^"+strings.ReplaceAll(b.Name(), "/", "$/^")+"$")
				_, figures, _ := strings.Cut(result.Stdout, "resident:")
				var first, last, most float64
				_, err := fmt.Sscan(figures, &first, &last, &most)
				require.NoError(b, err, result)
				b.Log("MiB after each:", figures[strings.Index(figures, "["):strings.Index(figures, "\n")])
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(first, "MiB-first")
				b.ReportMetric(last, "MiB-last")
				b.ReportMetric(last/first, "ratio")
				b.ReportMetric(most/first, "worst-ratio")
			})
		}
	}
}

func rolloutTokens(t testing.TB, length int) map[string]inference.Tensor {
	ones, err := inference.NewTensor(slices.Repeat([]int32{1}, length), 1, int64(length))
	require.NoError(t, err)
	return map[string]inference.Tensor{"input_ids": ones, "attention_mask": ones, "token_type_ids": ones}
}

func rolloutText(t testing.TB, length int) map[string]inference.Tensor {
	texts, err := inference.NewTensor([]string{strings.Repeat("word ", length)}, 1)
	require.NoError(t, err)
	return map[string]inference.Tensor{"texts": texts}
}

// rollouts is a service whose callers never rest, and whose model is replaced time and again.
type rollouts struct {
	dir      string
	options  *inference.Options
	requests []map[string]inference.Tensor

	current atomic.Pointer[inference.Model]
	answers atomic.Int64
}

// run returns a field of the process's status, in MiB, as it is under load after each rollout. It leaves no model open.
func (r *rollouts) run(t testing.TB, count int, field string) (sizes []int) {
	const callers = 3
	load := func() *inference.Model {
		model, err := inference.Load(t.Context(), r.dir, r.options)
		require.NoError(t, err)
		return model
	}
	r.current.Store(load())
	ctx, stop := context.WithCancelCause(t.Context())
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() { stop(r.keepCalling(ctx)) })
	}
	defer func() {
		stop(nil)
		calling.Wait()
		require.NoError(t, r.current.Load().Close())
	}()
	serve := func() {
		for enough := r.answers.Load() + 4*callers; r.answers.Load() < enough; time.Sleep(time.Millisecond) {
			require.NoError(t, context.Cause(ctx))
		}
	}
	serve()
	for range count {
		old := r.current.Swap(load())
		serve()
		require.NoError(t, old.Close())
		serve()
		sizes = append(sizes, statusMiB(t, field))
	}
	return sizes
}

func (r *rollouts) keepCalling(ctx context.Context) error {
	for {
		_, err := r.current.Load().Call(ctx, "", r.requests[rand.N(len(r.requests))])
		if err != nil && !errors.Is(err, inference.ErrClosed) {
			return err
		}
		r.answers.Add(1)
	}
}

func statusMiB(t testing.TB, field string) int {
	_, rest, _ := strings.Cut(string(harness.Read(t, "/proc/self/status")), "\n"+field+":")
	var kib int
	_, err := fmt.Sscan(rest, &kib)
	require.NoError(t, err)
	return kib >> 10
}
