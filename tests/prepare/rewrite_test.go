package prepare

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// pinnedModel multiplies by a factor, on a GPU that no machine has.
func pinnedModel(factor int) string {
	return serveX + fmt.Sprintf("c = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{},float_val:%d}};", factor) +
		"y = Mul(x, c) T=float32 @/device:GPU:99"
}

func copiesIn(t *testing.T, cacheHome string) []string {
	copies, err := filepath.Glob(filepath.Join(cacheHome, "opbridge", cache.Models, "*"))
	require.NoError(t, err)
	return copies
}

func TestPrepareMakesTheseModelsRun(t *testing.T) {
	constant := func(name, shape, values string) string {
		return fmt.Sprintf("%s = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{dim:%s},float_val:%s}};", name, shape, values)
	}
	const shift, transform = "[1,0,1,0,1,0,0,0]", "y = ImageProjectiveTransform(%s) dtype=float32 interpolation='NEAREST';"
	shifts := constant("t", "[{size:1},{size:8}]", shift)
	image, shifted := [][][][]float32{{{{1}, {2}}, {{3}, {4}}}}, [][][][]float32{{{{2}, {0}}, {{4}, {0}}}}
	for _, mode := range []loader.Mode{loader.Native, loader.Fallback} {
		t.Run(string(mode), func(t *testing.T) {
			harness.Fresh(t, func() {
				for reason, test := range map[string]struct {
					model string
					want  any
				}{
					"a name from tf.contrib": {serveX + constant("w", "[{size:1},{size:1},{size:2}]", "[0.5,0.5]") + "y = Resampler(x, w) T=float32",
						[][][]float32{{{2.5}}}},
					"tf.contrib": {serveX + shifts + fmt.Sprintf(transform, "x, t"), shifted},
					"by rewriting": {serveX + shifts + "s = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{dim{size:2}},int_val:2}};" +
						fmt.Sprintf(transform, "x, t, s"), shifted},
					"pinned to /device:GPU:99": {pinnedModel(2), [][][][]float32{{{{2}, {4}}, {{6}, {8}}}}},
					"jit_compile": {serveX + graphtest.Call("y", "f", "x") + "func f(a) n:transformed_images:0 " + jit + ";" + shifts +
						"s = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{dim{size:2}},int_val:2}};" +
						"n = Addons>ImageProjectiveTransformV2(a, t:output:0, s:output:0) dtype=float32 interpolation='NEAREST'; end", shifted},
				} {
					source := harness.WriteModel(t, test.model)
					before := harness.FilesIn(t, source)
					model := harness.MustPrepare(t, source, loader.WithMode(mode))
					require.Equal(t, test.want, binding.AnswerOf(t, model.Dir, image), reason)
					require.Equal(t, source, model.SourceDir)
					require.Equal(t, before, harness.FilesIn(t, source))
					require.Len(t, model.Report.Rewrites, 1)
					require.Contains(t, model.Report.Rewrites[0].Reason, reason)
				}
				resampler, _ := harness.MustRegister(t, loader.WithMode(mode), harness.WithOurs(t)).Op("Addons>Resampler")
				require.EqualValues(t, mode, resampler.Provider)
			})
		})
	}
}

func TestOnlyAPathThatIsMisreadGetsACopy(t *testing.T) {
	for name, misread := range map[string]bool{"v[1]": true, `a\b`: true, "a*b?": false, "half[": false, "plain": false} {
		source := harness.Load(t, "transformer").Copy(t, t.TempDir(), name)
		model := harness.MustPrepare(t, source)
		_, err := tf.LoadSavedModel(source, model.Tags, nil)
		require.Equal(t, misread, err != nil, "%s: %v", name, err)
		require.Equal(t, misread, model.Dir != source, name)
		_, err = tf.LoadSavedModel(model.Dir, model.Tags, nil)
		require.NoError(t, err)
	}
}

func TestTheCopyFollowsItsSource(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	source := harness.WriteModel(t, pinnedModel(1))
	opened := harness.MustPrepare(t, source)
	require.Equal(t, []abi.Code{abi.AbsentDevice}, harness.Codes(opened.Report))
	for factor := 2; factor < 6; factor++ {
		harness.WriteModel(t, pinnedModel(factor), source)
		next := harness.MustPrepare(t, source)
		require.Equal(t, float32(factor), binding.AnswerOf(t, next.Dir, float32(1)))
		require.ElementsMatch(t, []string{opened.Dir, next.Dir}, copiesIn(t, os.Getenv("XDG_CACHE_HOME")))
		require.NoError(t, next.Close())
	}
	require.NoError(t, opened.Prepare(t.Context()))
	require.Equal(t, float32(5), binding.AnswerOf(t, opened.Dir, float32(1)))

	harness.WriteModel(t, negated, source)
	require.NoError(t, opened.Prepare(t.Context()))
	require.Equal(t, source, opened.Dir)
	require.Empty(t, opened.Report.Rewrites)
}

// This finds most under the race detector. In a fresh process, the goroutines also race to register the op.
func TestOneModelIsPreparedConcurrently(t *testing.T) {
	harness.Fresh(t, func() {
		model, err := savedmodel.Open(harness.WriteModel(t, pinnedModel(2)+"; m = Addons>Mish(x) T=float32"))
		require.NoError(t, err)
		failures := make([]error, 8)
		var group sync.WaitGroup
		for i := range failures {
			group.Go(func() {
				prepareErr := model.Prepare(t.Context(), harness.WithOurs(t))
				_, callErr := binding.CallModel(model.Dir, "y", float32(len(model.Report.Ops)), 1)
				failures[i] = errors.Join(prepareErr, callErr)
			})
		}
		group.Wait()
		require.NoError(t, errors.Join(failures...))
	})
}

func TestAModelDecodedFromJSONIsRefused(t *testing.T) {
	opened, err := savedmodel.Open(harness.Load(t, "mish").Model)
	require.NoError(t, err)
	text, err := json.Marshal(opened)
	require.NoError(t, err)
	var decoded savedmodel.Model
	require.NoError(t, json.Unmarshal(text, &decoded))
	require.ErrorContains(t, decoded.Prepare(t.Context(), harness.WithOurs(t)), "open it by its path")
}
