//go:build slow

package optimize

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// Without our native kernels, a fused op is a composition of built-in ops, which TensorFlow takes seconds to plan.
func TestOptimizedModelsRunWithoutNativeKernels(t *testing.T) {
	for _, test := range []struct{ fixture, mode string }{
		{"keras2_convolutions", "fallback"}, {"keras3_convolutions", "fallback"},
		{"recurrent_keras2", "fallback"}, {"recurrent_keras3", "none"},
		{"newest_layers", "none"},
	} {
		t.Run(test.fixture, func(t *testing.T) {
			fast, _ := harness.Optimized(t, harness.Load(t, test.fixture))
			model := fast.Model
			if test.mode == "none" {
				model = harness.MustConvert(t, model)
			}
			result := fast.Run(t, nil, model, "--mode", test.mode, "--expect", filepath.Join(fast.Dir, "expected"))
			require.Contains(t, result.Stdout, "The outputs are as expected", result)
			require.NotContains(t, result.Stderr, "meta_optimizer", "none of TensorFlow's own optimisers gives up")
		})
	}
}

func TestAnOptimizedModelRunsOnTheFallbackAndConvertsBack(t *testing.T) {
	fixture := harness.Load(t, "fusion")
	done, err := savedmodel.Optimize(t.Context(), fixture.Model, filepath.Join(t.TempDir(), "fast"))
	require.NoError(t, err)
	// The signature "sample" has a few of the layers. TensorFlow takes seconds to plan them all without fused kernels.
	runSample := func(model, mode string) {
		flags := []string{"run", model, "--mode", mode, "--signature", "sample", "--expect", filepath.Join(fixture.Dir, "expected")}
		result := harness.Command(t, nil, append(flags, fixture.InputFlags()...)...)
		require.Contains(t, result.Stdout, "The outputs are as expected", result)
		require.NotContains(t, result.Stderr, "meta_optimizer", "none of TensorFlow's own optimisers gives up")
	}
	runSample(done.Dir, "fallback")

	back := filepath.Join(t.TempDir(), "back")
	result := harness.Command(t, nil, "convert", done.Dir, back)
	require.Zero(t, result.Code, result)
	runSample(back, "none")
}
