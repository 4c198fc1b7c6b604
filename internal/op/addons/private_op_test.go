package addons_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops"
)

func privateOp(name string, compose func(*ops.Graph, []ops.Value) []ops.Value, attrs ...string) ops.Def {
	return ops.Def{
		Name: "Team>" + name, Inputs: []string{"x: T"}, Outputs: []string{"y: T"},
		Attrs: append(attrs, "T: {float32, int32}"), Compose: compose,
	}
}

func identity(_ *ops.Graph, in []ops.Value) []ops.Value { return in }

// provideOp defines a private op, once however often the test is run.
func provideOp(t *testing.T, def ops.Def) {
	if catalog.Lookup(def.Name) == nil {
		require.NoError(t, ops.Register(def))
	}
	_, err := loader.Require(t.Context(), []string{def.Name})
	require.NoError(t, err)
}

// TensorFlow would abort the process on most of these.
func TestRegisterRefusesABadDefinition(t *testing.T) {
	for cause, spoil := range map[string]func(*ops.Def){
		"is no op name":               func(d *ops.Def) { d.Name = "my op" },
		"at least one output":         func(d *ops.Def) { d.Outputs = nil },
		"the name in lower case":      func(d *ops.Def) { d.Inputs = []string{"X: T"} },
		"neither a data type":         func(d *ops.Def) { d.Inputs = []string{"x: U"} },
		"x is used twice":             func(d *ops.Def) { d.Outputs = []string{"x: T"} },
		"a list of one of those":      func(d *ops.Def) { d.Attrs = append(d.Attrs, "sizes: list(shape)") },
		"the kind must be":            func(d *ops.Def) { d.Attrs = append(d.Attrs, "size: integer") },
		"name of a data type":         func(d *ops.Def) { d.Attrs = append(d.Attrs, "variant: int") },
		"1.5 is no valid int":         func(d *ops.Def) { d.Attrs = append(d.Attrs, "size: int = 1.5") },
		"not among the choices":       func(d *ops.Def) { d.Attrs = append(d.Attrs, "mode: {'A', 'B'} = 'C'") },
		"listed twice":                func(d *ops.Def) { d.Attrs = []string{"T: {float, float32}"} },
		`"z[0]" is not`:               func(d *ops.Def) { d.Shapes = []string{"z[0]"} },
		"2 shapes for 1 outputs":      func(d *ops.Def) { d.Shapes = []string{"x", "x"} },
		"want an input's name":        func(d *ops.Def) { d.Ranks = map[string]int{"y": 1} },
		"no Compose function":         func(d *ops.Def) { d.Compose = nil },
		"this name is already define": func(d *ops.Def) { d.Name = "Gelu" },
	} {
		def := privateOp("Bad", identity)
		spoil(&def)
		require.ErrorContains(t, ops.Register(def), cause)
	}
	require.Nil(t, catalog.Lookup("Team>Bad"))
}

func TestTensorFlowReadsEachDefinitionAsWeDo(t *testing.T) {
	provideOp(t, privateOp("Attrs", identity, "a: int = -3", "b: float = 1e-7", "c: string = 'it is, {so}'", "d: bool = false",
		"e: {'X', 'Y'} = 'Y'", "U: type = DT_INT64", "V: {half, bool} = float16"))
	for _, op := range catalog.All() {
		if registered := rt.OpDef(op.Name()); registered != nil {
			for _, attr := range op.Def.GetAttr() {
				require.Equal(t, attr.String(), opdef.Attr(registered, attr.GetName()).String(), op.Name())
			}
			require.True(t, op.Fits(registered), op.Name())
		}
	}
	require.NotNil(t, rt.OpDef("Team>Attrs"))
}

func TestAFaultyCompositionIsAnError(t *testing.T) {
	one := func(v ops.Value) []ops.Value { return []ops.Value{v} }
	for name, test := range map[string]struct {
		compose func(*ops.Graph, []ops.Value) []ops.Value
		cause   string
	}{
		"Panic":   {func(*ops.Graph, []ops.Value) []ops.Value { panic("boom") }, "faulty: boom"},
		"NoOp":    {func(g *ops.Graph, in []ops.Value) []ops.Value { return one(g.Op("Nope", in[0])) }, `no op "Nope"`},
		"Arity":   {func(g *ops.Graph, in []ops.Value) []ops.Value { return one(g.Op("Mul", in[0])) }, "Mul takes 2 inputs"},
		"Mixed":   {func(_ *ops.Graph, in []ops.Value) []ops.Value { return one(in[0].Add(in[0].Cast(ops.Int64))) }, "input y of AddV2"},
		"Lossy":   {func(_ *ops.Graph, in []ops.Value) []ops.Value { return one(in[0].Mul(0.5)) }, "0.5 is no int32"},
		"Result":  {func(_ *ops.Graph, in []ops.Value) []ops.Value { return one(in[0].Cast(ops.Bool)) }, "it returns [DT_BOOL]"},
		"Attr":    {func(g *ops.Graph, in []ops.Value) []ops.Value { return one(in[0].Mul(g.Int("T"))) }, `no attribute "T"`},
		"Unset":   {func(*ops.Graph, []ops.Value) []ops.Value { return one(ops.Value{}) }, "faulty"},
		"Refusal": {func(g *ops.Graph, in []ops.Value) []ops.Value { g.Refuse("not %d", 3); return in }, "not 3"},
	} {
		provideOp(t, privateOp(name, test.compose))
		_, err := call{op: name, inputs: []tensor.Tensor{zeros(i32)}}.run("Team>")
		require.ErrorContains(t, err, test.cause)
		require.Equal(t, name != "Refusal", capi.CodeOf(err) == capi.Internal, name)
	}
}

func TestNestedLoopsCaptureAndCheck(t *testing.T) {
	// Adds x, twelve times in two loops, and checks the sum on the way.
	provideOp(t, privateOp("Twelvefold", func(g *ops.Graph, in []ops.Value) []ops.Value {
		repeat := func(times int, start ops.Value, step func(ops.Value) ops.Value) ops.Value {
			return g.While([]ops.Value{start, g.Const(ops.Int32, 0)},
				func(s []ops.Value) ops.Value { return g.Op("Less", s[1], times) },
				func(s []ops.Value) []ops.Value { return []ops.Value{step(s[0]), s[1].Add(1)} })[0]
		}
		return []ops.Value{repeat(3, g.Op("ZerosLike", in[0]), func(sum ops.Value) ops.Value {
			return repeat(4, sum, func(sum ops.Value) ops.Value {
				g.Require(g.Op("Less", sum, 100), "the sum, %d, is past 100%", sum)
				return sum.Add(in[0])
			})
		})}
	}))
	got, err := call{op: "Twelvefold", inputs: []tensor.Tensor{of(i32, nil, 5)}}.run("Team>")
	require.NoError(t, err)
	require.Equal(t, tfpb.DataType_DT_INT32, got[0].Type)
	require.EqualValues(t, 60, got[0].Int(0))

	_, err = call{op: "Twelvefold", inputs: []tensor.Tensor{of(i32, nil, 40)}}.run("Team>")
	var status *capi.Error
	require.ErrorAs(t, err, &status)
	require.Equal(t, capi.InvalidArgument, status.Code)
	require.Contains(t, status.Message, "the sum, 120, is past 100%")
}
