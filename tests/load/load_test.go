// Package load measures package inference under load, on MiniLM. `make bench-load` runs it.
package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

type tensors = map[string]inference.Tensor

// spell is how long one way is measured before the next takes its turn.
const spell = 3 * time.Second

func optimized(b *testing.B, name string, opts inference.Options) *inference.Model {
	opts.Loader = []loader.Option{savedmodel.WithOptimization(), loader.WithLibraryPath(filepath.Dir(harness.Library(b)))}
	return harness.Serve(b, filepath.Join(harness.Script(b, "hugging-face.sh"), name, "model"), &opts)
}

func tokens(b *testing.B, rows, length int64) tensors {
	filled := func(value int32) inference.Tensor {
		t, err := inference.NewTensor(slices.Repeat([]int32{value}, int(rows*length)), rows, length)
		require.NoError(b, err)
		return t
	}
	return tensors{"input_ids": filled(2000), "attention_mask": filled(1), "token_type_ids": filled(0)}
}

// saturate has each of some callers make one call after another for a while, and returns the answers a second.
func saturate(b *testing.B, model *inference.Model, callers int, lasts time.Duration, next func() tensors, outputs ...string) float64 {
	var answers atomic.Int64
	var done sync.WaitGroup
	start := time.Now()
	for range callers {
		done.Go(func() {
			for time.Since(start) < lasts {
				if _, err := model.CallFor(b.Context(), "", next(), outputs...); err != nil {
					b.Error(err)
					return
				}
				answers.Add(1)
			}
		})
	}
	done.Wait()
	return float64(answers.Load()) / time.Since(start).Seconds()
}

// offer makes calls at random times and at a rate, however slowly they are answered.
// It returns the answers a second that came in time, once the queue has filled.
func offer(b *testing.B, model *inference.Model, inputs tensors, rate float64, deadline time.Duration) float64 {
	var answers atomic.Int64
	var done sync.WaitGroup
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
	settled, end := start.Add(2*deadline), start.Add(2*deadline+spell)
	for due := start; due.Before(end); due = due.Add(time.Duration(random.ExpFloat64() / rate * float64(time.Second))) {
		time.Sleep(time.Until(due))
		done.Go(func() {
			ctx, cancel := context.WithDeadline(b.Context(), due.Add(deadline))
			defer cancel()
			_, err := model.Call(ctx, "", inputs)
			if now := time.Now(); err == nil && now.Sub(due) <= deadline && now.After(settled) && now.Before(end) {
				answers.Add(1)
			} else if err != nil && !errors.Is(err, inference.ErrOverloaded) && !errors.Is(err, context.DeadlineExceeded) {
				b.Error(err)
			}
		})
	}
	done.Wait()
	return float64(answers.Load()) / spell.Seconds()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// report gives the median of each figure over the benchmark's rounds.
func report(b *testing.B, round func() map[string]float64) {
	figures := map[string][]float64{}
	for b.Loop() {
		for unit, value := range round() {
			figures[unit] = append(figures[unit], value)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// BenchmarkOverload gives the answers within 250 ms as a share of capacity, which is
// the most that a few callers with no deadline get. It should be at least 0.85.
func BenchmarkOverload(b *testing.B) {
	model := optimized(b, "minilm", inference.Options{})
	for _, shape := range [][2]int64{{1, 16}, {1, 128}, {8, 128}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			inputs := tokens(b, shape[0], shape[1])
			same := func() tensors { return inputs }
			report(b, func() map[string]float64 {
				capacity := max(saturate(b, model, 1, spell/2, same), saturate(b, model, 8, spell/2, same))
				return map[string]float64{
					"capacity/s": capacity,
					"at-2x":      offer(b, model, inputs, 2*capacity, 250*time.Millisecond) / capacity,
					"at-10x":     offer(b, model, inputs, 10*capacity, 250*time.Millisecond) / capacity,
				}
			})
		})
	}
}

// BenchmarkNeighbour gives a quick model's median time alone, and beside a saturated slow one. It should gain at most 10 ms.
func BenchmarkNeighbour(b *testing.B) {
	slow, inputs := optimized(b, "minilm", inference.Options{}), tokens(b, 8, 128)
	for _, name := range []string{"transformer", "bert_tokenizer"} {
		b.Run(name, func(b *testing.B) {
			fixture := harness.Load(b, name)
			quick := harness.Serve(b, fixture.Model, nil)
			milliseconds := func() float64 {
				var times []float64
				for begin := time.Now(); time.Since(begin) < spell/2; time.Sleep(5 * time.Millisecond) {
					start := time.Now()
					require.NoError(b, fixture.Call(b.Context(), quick))
					times = append(times, time.Since(start).Seconds()*1e3)
				}
				return median(times)
			}
			report(b, func() map[string]float64 {
				alone := milliseconds()
				var busy sync.WaitGroup
				defer busy.Wait()
				busy.Go(func() { saturate(b, slow, 16, spell/2, func() tensors { return inputs }) })
				return map[string]float64{"ms-alone": alone, "ms-beside": milliseconds()}
			})
		})
	}
}

// BenchmarkBatching gives the answers a second of 32 callers with one text each, with batching over
// without. It should be at least 2 for short texts, and 1.6 for texts of mixed lengths. The ideal
// is what the machine allows: that of two callers who each send 16 texts of one length.
func BenchmarkBatching(b *testing.B) {
	plain := optimized(b, "minilm_bert", inference.Options{})
	batched := optimized(b, "minilm_bert", inference.Options{Batching: &inference.Batching{Signatures: []string{"serving_default"}}})
	vocabulary := strings.Fields("the a of quick brown fox jumps over lazy dog while seven silent engineers measure every answer twice")
	for _, test := range []struct {
		name  string
		words func(*rand.Rand) int
	}{
		{"queries", func(r *rand.Rand) int { return 2 + r.IntN(4) }},
		{"sentences", func(r *rand.Rand) int { return 5 + r.IntN(8) }},
		// Mostly queries, with some sentences and a few paragraphs.
		{"mixed", func(r *rand.Rand) int {
			return []int{4, 4, 4, 8, 8, 8, 16, 16, 32, 64}[r.IntN(10)] * (10 + r.IntN(10)) / 10
		}},
	} {
		b.Run(test.name, func(b *testing.B) {
			random, texts := rand.New(rand.NewPCG(1, 2)), make([]string, 1024)
			for i := range texts {
				words := make([]string, test.words(random))
				for at := range words {
					words[at] = vocabulary[random.IntN(len(vocabulary))]
				}
				texts[i] = strings.Join(words, " ")
			}
			sorted := slices.SortedFunc(slices.Values(texts), func(a, b string) int { return strings.Count(a, " ") - strings.Count(b, " ") })
			rate := func(model *inference.Model, callers int, texts []string, each int, outputs ...string) float64 {
				var used atomic.Int64
				return float64(each) * saturate(b, model, callers, spell, func() tensors {
					// An odd stride visits every part of the list once, in a scattered order.
					input, err := inference.NewTensor(texts[int(used.Add(1))*41*each%len(texts):][:each], int64(each))
					assert.NoError(b, err)
					return tensors{"texts": input}
				}, outputs...)
			}
			report(b, func() map[string]float64 {
				without := rate(plain, 32, texts, 1)
				return map[string]float64{
					"plain/s": without, "ratio": rate(batched, 32, texts, 1) / without, "ideal": rate(plain, 2, sorted, 16) / without,
					"ratio-no-ids": rate(batched, 32, texts, 1, "embeddings") / without,
				}
			})
			require.Empty(b, batched.Stats().Unbatched)
		})
	}
}
