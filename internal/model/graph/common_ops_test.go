package graph

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func TestCommonOpsAreAsTensorFlowDefinesThem(t *testing.T) {
	runtime, err := capi.Open()
	require.NoError(t, err)
	kind := func(arg *tfpb.OpDef_ArgDef) [4]any {
		return [4]any{arg.GetType(), arg.GetTypeAttr(), arg.GetNumberAttr(), arg.GetTypeListAttr()}
	}
	name := (*tfpb.OpDef_ArgDef).GetName
	for op, ours := range commonDefs() {
		theirs := runtime.OpDef(op)
		require.NotNil(t, theirs, op)
		require.Equal(t, each(theirs.GetInputArg(), kind), each(ours.GetInputArg(), kind), op)
		require.Equal(t, each(theirs.GetOutputArg(), kind), each(ours.GetOutputArg(), kind), op)
		require.Equal(t, each(theirs.GetOutputArg(), name), each(ours.GetOutputArg(), name), op)
		for _, attr := range ours.GetAttr() {
			require.Equal(t, opdef.Attr(theirs, attr.GetName()).GetDefaultValue().GetType(), attr.GetDefaultValue().GetType(), op)
		}
		require.Equal(t, theirs.GetIsStateful(), ours.GetIsStateful(), op)
	}
}
