// Package random compares random models before and after they are optimised, on shapes other than the traced ones.
package random

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var models = flag.Int("models", 40, "how many random models to compare; -short takes half")

func TestMain(m *testing.M) {
	_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "3")
	// oneDNN's kernels crash on some shapes, and its fusions trust the traced ones.
	_ = os.Setenv("TF_ENABLE_ONEDNN_OPTS", "0")
	harness.RunWithEmptyCache(m)
}

// feed returns random tensors for some inputs. They have the traced shapes, and agree with one another, but for some changes.
func (m *model) feed(inputs []value, changes int) (tensors []tensor.Tensor) {
	batch, length := pick[int64](m, 1, 1, 2, 2, 3, 3, 4, 4, 0), pick[int64](m, 1, 3, 4, 6)
	// Only one of the two is ever 0: the guide to optimising gives the difference that there is for both.
	if batch > 0 && m.oneIn(10) {
		length = 0
	}
	shapes := make([][]int64, len(inputs))
	for i, input := range inputs {
		for axis, size := range input.shape {
			switch {
			case size < 0 && axis == 0:
				size = batch
			case size < 0:
				size = length
			}
			shapes[i] = append(shapes[i], size)
		}
	}
	// A reshape takes any empty tensor, so an empty one keeps its other sizes.
	for range changes * int(min(batch, length, 1)) {
		shape := &shapes[m.IntN(len(shapes))]
		switch axis := m.IntN(len(*shape) + 1); {
		case axis == len(*shape) || m.oneIn(5):
			*shape = slices.Insert(*shape, axis, pick[int64](m, 1, 1, 4))
		case m.oneIn(5):
			*shape = slices.Delete(*shape, axis, axis+1)
		default:
			(*shape)[axis] = pick[int64](m, 1, 1, 2, 4, 8)
		}
	}
	for _, shape := range shapes {
		tensors = append(tensors, m.normal(1, shape...))
	}
	return tensors
}

// loaded is a model in a session.
type loaded struct {
	*capi.Session
}

func load(t *testing.T, rt *capi.TensorFlow, dir string, config *tfpb.ConfigProto) loaded {
	session, _, err := rt.LoadSavedModel(dir, []string{"serve"}, config)
	require.NoError(t, err)
	t.Cleanup(session.Close)
	return loaded{session}
}

// asWritten sets graph_options.rewrite_options.disable_meta_optimizer, which our own ConfigProto lacks.
func asWritten() *tfpb.ConfigProto {
	field := protowire.AppendVarint(protowire.AppendTag(nil, 19, protowire.VarintType), 1)
	for range 2 {
		field = protowire.AppendBytes(protowire.AppendTag(nil, 10, protowire.BytesType), field)
	}
	config := &tfpb.ConfigProto{}
	config.ProtoReflect().SetUnknown(field)
	return config
}

// result is an output, or an error.
type result struct {
	tensor.Tensor
	err error
}

func (l loaded) call(t *testing.T, s signature, inputs []tensor.Tensor) result {
	var feeds []string
	for _, input := range s.inputs {
		feeds = append(feeds, input.name+":0")
	}
	step, err := l.Step(feeds, []string{s.outputs[0].name + ":0"})
	require.NoError(t, err)
	outputs, err := step.Run(inputs)
	if err != nil {
		return result{err: err}
	}
	return result{Tensor: outputs[0]}
}

// difference says how a result is not the wanted one to rounding, or returns "".
func (got result) difference(want result) string {
	switch {
	case (got.err == nil) != (want.err == nil):
		return fmt.Sprintf("the error is %v, and not %v", got.err, want.err)
	case !slices.Equal(got.Shape, want.Shape):
		return fmt.Sprintf("the shape is %v, and not %v", got.Shape, want.Shape)
	case got.err != nil:
		return ""
	}
	for i := range want.Len() {
		if !(math.Abs(got.Float(i)-want.Float(i)) <= 1e-3*(1+math.Abs(want.Float(i)))) {
			return fmt.Sprintf("element %d is %v, and not %v", i, got.Float(i), want.Float(i))
		}
	}
	return ""
}

func TestOptimizedModelsGiveStockResultsOrFailAlike(t *testing.T) {
	_, err := loader.RegisterAll(loader.WithMode(loader.Native), loader.WithLibraryPath(filepath.Dir(harness.Library(t))))
	require.NoError(t, err)
	rt, err := capi.Open()
	require.NoError(t, err)
	seen := map[string]int{}
	count := *models
	if testing.Short() {
		count /= 2
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { compare(t, rt, newModel(seed), seen) })
	}
	for _, what := range []string{fused.Attention, fused.LayerNorm, "StatelessIf", "EnsureShape", "untraced results", "failures"} {
		require.NotZero(t, seen[what], what)
	}
	t.Log(seen)
}

// compare also counts what it has seen.
func compare(t *testing.T, rt *capi.TensorFlow, m *model, seen map[string]int) {
	dir := m.save(t)
	done, err := savedmodel.Optimize(t.Context(), dir, filepath.Join(t.TempDir(), "fast"))
	require.NoError(t, err)
	optimized := graph.New(harness.ReadModel(t, done.Dir).GetMetaGraphs()[0])
	for op, count := range optimized.Ops() {
		seen[op] += count
	}
	// TensorFlow's own optimisers drop some checks, so either answer of stock TensorFlow will do.
	plain, stock, fast := load(t, rt, dir, asWritten()), load(t, rt, dir, &tfpb.ConfigProto{}), load(t, rt, done.Dir, &tfpb.ConfigProto{})

	keys := slices.Sorted(maps.Keys(m.signatures))
	for round := range 40 {
		for _, key := range keys {
			s, changes, assigns := m.signatures[key], round%3, strings.HasPrefix(key, "assign")
			if assigns && round < 30 {
				continue
			}
			inputs := m.feed(s.inputs, changes)
			got, want := fast.call(t, s, inputs), plain.call(t, s, inputs)
			if assigns || got.difference(want) != "" {
				if other := stock.call(t, s, inputs); got.difference(other) != "" {
					var shapes [][]int64
					for _, input := range inputs {
						shapes = append(shapes, input.Shape)
					}
					t.Fatalf("call %d of %s, on %v: %s\n%s", round, key, shapes, got.difference(want), optimized.Dump())
				}
			}
			if got.err != nil {
				seen["failures"]++
			} else if changes > 0 {
				seen["untraced results"]++
			}
		}
	}
}
