package xlarelease

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func TestKernels(t *testing.T) {
	const float, text, float8 = tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_STRING, LastListedType + 1
	of := func(dtype tfpb.DataType) opdef.Attrs { return opdef.Attrs{"T": tfpb.TypeAttr(dtype)} }
	require.True(t, Newest.Compiles("Equal", of(float)))
	require.False(t, Newest.Compiles("Equal", of(text)))
	require.True(t, Newest.Compiles("Identity", of(float8)))
	require.False(t, Newest.Compiles("IdentityN", opdef.Attrs{"T": tfpb.TypesAttr([]tfpb.DataType{float, text})}))
	require.False(t, Newest.Compiles("AsString", of(float)))
	require.True(t, Newest.Compiles("MatrixDeterminant", of(float)))
	require.False(t, Release(15).Compiles("MatrixDeterminant", of(float)))
}

func TestModules(t *testing.T) {
	require.True(t, Release(20).TakesModuleVersion(10))
	require.False(t, Release(19).TakesModuleVersion(10))
	require.False(t, Oldest.TakesModuleVersion(10))
	require.False(t, Newest.TakesModuleVersion(3))
	require.True(t, Release(17).ReadsTerm("vhlo.gather_v2"))
	require.False(t, Release(16).ReadsTerm("vhlo.gather_v2"))
}
