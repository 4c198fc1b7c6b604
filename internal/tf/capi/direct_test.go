package capi

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// If the type of one of these changed, bindFunction would silently fall back on reflection, and every call would be slower.
func TestTheFunctionsOfEveryStepGoAroundReflection(t *testing.T) {
	var c core
	var m models
	for _, variable := range []any{
		&c.NewStatus, &c.GetCode, &c.DeleteStatus, &c.NewBufferFromString, &c.DeleteBuffer, &m.SessionRun, &m.NewTensor,
		&m.AllocateTensor, &m.DeleteTensor, &m.TensorType, &m.NumDims, &m.Dim, &m.TensorData, &m.StringCopy, &m.StringDealloc,
	} {
		require.True(t, bindDirectly(variable, 1), "%T", variable)
	}
}
