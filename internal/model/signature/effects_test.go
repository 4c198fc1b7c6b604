package signature

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func TestEffects(t *testing.T) {
	pure, stateful := &tfpb.OpDef{}, &tfpb.OpDef{IsStateful: true}
	takesRef := &tfpb.OpDef{InputArg: []*tfpb.OpDef_ArgDef{{IsRef: true}}}
	for op, test := range map[string]struct {
		def  *tfpb.OpDef
		want Effects
	}{
		"MatMul":                        {pure, Effects{}},
		"ReadVariableOp":                {stateful, Effects{}},
		"LookupTableFind":               {takesRef, Effects{}},
		"SimpleMLInferenceOpWithHandle": {stateful, Effects{}},
		"StatelessRandomUniformV2":      {pure, Effects{}},
		"AssignAdd":                     {takesRef, Effects{Changes: "AssignAdd"}},
		"LookupTableInsertV2":           {stateful, Effects{Changes: "LookupTableInsertV2"}},
		"Vendor>Stateful":               {stateful, Effects{Changes: "Vendor>Stateful"}},
		"Undefined":                     {nil, Effects{Changes: "Undefined"}},
		"RandomUniform":                 {stateful, Effects{Random: true}},
		"While":                         {stateful, Effects{Loops: true}},
		"QueueDequeueV2":                {stateful, Effects{Changes: "QueueDequeueV2", Waits: true}},
		"BatchFunction":                 {pure, Effects{Gathers: true}},
	} {
		var got Effects
		got.Add(op, test.def)
		require.Equal(t, test.want, got, op)
	}
}
