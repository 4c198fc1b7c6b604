package capi

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A change of one's type would otherwise only make every call slower.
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
