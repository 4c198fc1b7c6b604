package families

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// The model has attention, layer norms and dense layers, some of them behind a check of their shapes.
func TestAnOptimizedModelRunsInBothModes(t *testing.T) {
	fast, done := harness.Optimized(t, harness.Load(t, "newest_layers"))
	require.Contains(t, done.Fused, "Opbridge>Attention")

	model := harness.ServeNatively(t, fast.Model)
	require.Equal(t, loader.ProviderNative, harness.Provider(t, model.Info().Report, "Opbridge>Attention"))
	require.NoError(t, fast.Call(t.Context(), model))

	result := fast.Run(t, nil, fast.Model, "--mode", "fallback", "--expect", filepath.Join(fast.Dir, "expected"))
	require.Contains(t, result.Stdout, "The outputs are as expected", result)
}
