package emulated_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// The guard of TensorFlow's allocator has assembly for each architecture.
func TestARequestMustFitInMemory(t *testing.T) {
	model, err := inference.Load(t.Context(), harness.Root(t, "tests/memory/testdata/model"),
		&inference.Options{MemoryLimit: 2 << 30, SkipWarmUp: true})
	require.NoError(t, err)
	defer model.Close()
	fill := func(mib int32) error {
		size, err := inference.NewTensor([]int32{mib})
		require.NoError(t, err)
		_, err = model.Call(t.Context(), "fill", map[string]inference.Tensor{"mib": size})
		return err
	}
	require.ErrorContains(t, fill(3200), "limited to 2048 MiB")
	require.NoError(t, fill(1), "on credit")
	require.NoError(t, fill(160), "from the system")
}
