package register

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/ops"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// register adds a private op from one float to another.
func register(t *testing.T, name string, compose func(*ops.Graph, ops.Value) ops.Value) {
	require.NoError(t, ops.Register(ops.Def{
		Name: name, Inputs: []string{"features: T"}, Outputs: []string{"activations: T"}, Attrs: []string{"T: {float}"},
		Compose: func(g *ops.Graph, in []ops.Value) []ops.Value { return []ops.Value{compose(g, in[0])} },
	}))
}

func TestAPrivateOpAnswersAlikeRegisteredAndConverted(t *testing.T) {
	for name, test := range sample("made of ours", map[string]struct {
		op      string
		compose func(*ops.Graph, ops.Value) ops.Value
		check   func(t *testing.T, answers []any)
	}{
		"made of ours": {"Team>Twice", func(g *ops.Graph, x ops.Value) ops.Value { return g.Op("Addons>Mish", x).Mul(2) },
			func(t *testing.T, answers []any) { require.InDelta(t, 3*2*harness.MishOfOne, answers[0], 1e-5) }},
		"random": {"Team>Noise", func(g *ops.Graph, x ops.Value) ops.Value {
			return x.Mul(g.Op("RandomUniform", g.Op("Shape", x), ops.With("dtype", ops.Float32), ops.With("seed", 1)))
		}, func(t *testing.T, answers []any) { require.NotEqual(t, answers[0], answers[1]) }},
		"named like a stock op": {"Softsign", func(_ *ops.Graph, x ops.Value) ops.Value { return x.Mul(100) },
			func(t *testing.T, answers []any) { require.Equal(t, float32(1.5), answers[0]) }},
	}) {
		t.Run(name, func(t *testing.T) {
			harness.Fresh(t, func() {
				register(t, test.op, test.compose)
				// Two nodes are alike, and the third has a constant input.
				source := harness.WriteModel(t, graphtest.Serve+"one = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{},float_val:1}};"+
					"a = "+test.op+"(x) T=float32; b = "+test.op+"(x) T=float32; c = "+test.op+"(one) T=float32; y = AddN(a, b, c) T=float32 N=3")
				converted, err := binding.CallModel(harness.MustConvert(t, source), "y", float32(1), 3)
				require.NoError(t, err, "nothing is registered yet")
				registered, err := binding.CallModel(harness.MustPrepare(t, source).Dir, "y", float32(1), 3)
				require.NoError(t, err)
				require.InDeltaSlice(t, converted, registered, 1e-5)
				test.check(t, registered)
			})
		})
	}
}

func TestAPrivateOpCannotTakeABuiltInName(t *testing.T) {
	for name, op := range catalog.Snapshot() {
		err := ops.Register(ops.Def{
			Name: name, Inputs: []string{"x: float"}, Outputs: []string{"y: float"},
			Compose: func(_ *ops.Graph, in []ops.Value) []ops.Value { return in },
		})
		require.ErrorIs(t, err, ops.ErrDuplicate, name)
		require.Same(t, op, catalog.Lookup(name))
	}
	require.NotNil(t, catalog.Lookup("CaseFoldUTF8"), "the families that are provided on demand are among them")
}

func TestAPrivateOpOnListsAndOneOnAResource(t *testing.T) {
	harness.Fresh(t, func() {
		require.NoError(t, ops.Register(ops.Def{
			Name: "Team>Scale", Inputs: []string{"parts: N * float"}, Outputs: []string{"first: float", "scaled: N * float"},
			Attrs: []string{"N: int", "factors: list(float)", "offsets: list(int) = [10]", "ops: list(string) = ['Neg', 'Square']"},
			Compose: func(g *ops.Graph, in []ops.Value) []ops.Value {
				results := []ops.Value{in[0]}
				for i, part := range in {
					results = append(results, g.Op(g.Texts("ops")[i], part).Mul(g.Floats("factors")[i]).Add(g.Ints("offsets")[0]))
				}
				return results
			},
		}))
		require.NoError(t, ops.Register(ops.Def{
			Name: "Team>Read", Inputs: []string{"variable: resource"}, Outputs: []string{"value: float"},
			Compose: func(g *ops.Graph, in []ops.Value) []ops.Value {
				return []ops.Value{g.Op("ReadVariableOp", in[0], ops.With("dtype", ops.Float32))}
			},
		}))
		lists := harness.WriteModel(t, graphtest.Serve+graphtest.Call("y", "f", "x")+"func f(a) n:z:0; s = Team>Scale(a, a) N=2 factors={list{f:[2,4]}};"+
			"n = Sub(s:scaled:1, s:scaled:0) T=float32; end")
		for _, dir := range []string{harness.MustConvert(t, lists), harness.MustPrepare(t, lists).Dir} {
			require.Equal(t, float32(4*9+10-(2*-3+10)), binding.AnswerOf(t, dir, float32(3)))
		}
		resource := harness.WriteModel(t, graphtest.Serve+"v = VarHandleOp() dtype=float32 shape={shape{}} shared_name='v';"+
			"set = AssignVariableOp(v, x) dtype=float32; y = Team>Read(v, ^set)")
		require.Equal(t, float32(3), binding.AnswerOf(t, harness.MustPrepare(t, resource).Dir, float32(3)))
	})
}
