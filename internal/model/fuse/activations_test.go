package fuse

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/match"
)

const fusedMish = "BiasActivation(x, 0, activation=mish)"

func TestActivations(t *testing.T) {
	const gelu, geluTanh = "BiasActivation(x, 0, activation=gelu)", "BiasActivation(x, 0, activation=gelu_tanh)"
	nearMiss := because(errFormula)
	check(t, "x := input(-1, 4); z := input(-1, 4)", map[string]change{
		"erfc":               {"y := Mul(Mul(0.5, x), Erfc(Mul(Neg(x), 0.70710678)))", gelu},
		"erf":                {"y := Mul(x, Mul(0.5, AddV2(1, Erf(RealDiv(x, Sqrt(2))))))", gelu},
		"in another order":   {"y := RealDiv(Mul(Add(Erf(Mul(Rsqrt(2), x)), 1), Identity(x)), 2)", gelu},
		"of a product":       {"p := Mul(x, z); y := Mul(Mul(0.5, p), Erfc(Mul(p, -0.70710678)))", "BiasActivation(Mul(x, z), 0, activation=gelu)"},
		"as a gate":          {"y := Mul(Mul(Mul(0.5, x), Erfc(Mul(x, -0.70710678))), z)", "Mul(" + gelu + ", z)"},
		"tanh":               {"y := Mul(Mul(0.5, x), AddV2(1, Tanh(Mul(0.7978845608, AddV2(x, Mul(0.044715, Pow(x, 3)))))))", geluTanh},
		"tanh, factored":     {"y := Mul(Mul(0.5, x), AddV2(1, Tanh(Mul(Mul(x, 0.7978845608), AddV2(1, Mul(0.044715, Square(x)))))))", geluTanh},
		"mish":               {"y := Mul(Tanh(Softplus(x)), x)", fusedMish},
		"mish by logarithm":  {"y := Mul(x, Tanh(Log(AddV2(Exp(x), 1))))", fusedMish},
		"the wrong sign":     {"y := Mul(Mul(0.5, x), Erfc(Mul(x, 0.70710678)))", nearMiss},
		"a rough constant":   {"y := Mul(Mul(0.5, x), Erfc(Mul(x, -0.7071)))", nearMiss},
		"a square":           {"y := Mul(Mul(0.5, x), AddV2(1, Tanh(Mul(0.7978845608, AddV2(x, Mul(0.044715, Pow(x, 2)))))))", stays},
		"another factor":     {"y := Mul(z, Tanh(Softplus(x)))", nearMiss},
		"a variable half":    {"h := weight(); y := Mul(Mul(h, x), Erfc(Mul(x, -0.70710678)))", nearMiss},
		"a half that is fed": {`h := 0.5; y := Mul(Mul(h, x), Erfc(Mul(x, -0.70710678))); "signature other(h) y"`, nearMiss},
		"a half that broadcasts": {
			`"h = Const() value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:1}},float_val:0.5}}"; y := Mul(Mul(h, x), Erfc(Mul(x, -0.70710678)))`, nearMiss,
		},
	}, Activations)
}

func TestWhatIsAroundAPatternIsRespected(t *testing.T) {
	const parts = "s := Softplus(x); h := Tanh(s); y := Mul(x, h);"
	used := because(match.ErrUsedElsewhere)
	check(t, "x := input(-1, 4); c := NoOp(); d := NoOp()", map[string]change{
		"a reader of the middle":     {parts + "n := Neg(s)", used},
		"a wait for the middle":      {parts + `n := NoOp("^h")`, used},
		"a signature on the middle":  {parts + `"signature other() h"`, used},
		"a collection of the middle": {parts + "`collection_def { key: \"k\" value { node_list { value: \"s:0\" } } }`", used},
		"a record of the middle":     {parts + "`collection_def { key: \"while_context\" value { bytes_list { value: \"\\x12\\x05\\x0a\\x03s:0\" } } }`", used},
		"a node placed with it":      {parts + "`n = NoOp() _class={list{s:\"loc:@s\"}}`", used},
		"a middle that is fed":       {parts + `"signature other(s) y"`, stays},
		"a size that is read":        {parts + "n := Neg(Shape(s))", used},
		"a size that is not":         {parts + "n := StridedSlice(Shape(s), ints(0), ints(1), ints(1))", fusedMish},
		"a wait for the result":      {parts + `n := NoOp("^y")`, fusedMish},
		"control edges":              {`y := Mul(x, Identity(Tanh(Softplus(x, "^c")), "^d"), "^c")`, "BiasActivation(x, 0, activation=mish, ^c, ^d)"},
		"one on a shared constant":   {`h := Identity(1, "^c"); n := Neg(h); y := Mul(x, Tanh(Log(AddV2(h, Exp(x)))))`, "BiasActivation(x, 0, activation=mish, ^c)"},
		"a loop of TensorFlow 1":     {"e := Enter(x); y := Mul(e, Tanh(Softplus(e)))", "BiasActivation(Enter(x), 0^y/anchor, activation=mish)"},
		"after such a loop":          {"e := Exit(Enter(x)); y := Mul(e, Tanh(Softplus(e)))", "BiasActivation(Exit(Enter(x)), 0, activation=mish)"},
		"one on a node that is fed":  {`h := Identity(x, "^c"); "signature other(h) y"; y := Mul(h, Tanh(Softplus(h)))`, "BiasActivation(Identity(x, ^c), 0, activation=mish)"},
		"float64":                    {`y := Mul(x, Tanh(Softplus(x, "T=float64"), "T=float64"), "T=float64")`, because(errType)},
		"the CPU":                    {`y := Mul(x, Tanh(Softplus(x, "@/cpu:0"), "@/cpu:0"), "@/cpu:0")`, fusedMish + "/cpu:0"},
		"two devices":                {`y := Mul(x, Tanh(Softplus(x, "@/cpu:1")))`, because(match.ErrDevices)},
		"a GPU":                      {`y := Mul(x, Tanh(Softplus(x, "@/gpu:0"), "@/gpu:0"), "@/gpu:0")`, because(errDevice)},
		"a jit scope":                {`y := Mul(x, Tanh(Softplus(x, "_XlaCompile=true")))`, because(errCompiled)},
		"a kernel's label":           {`y := Mul(x, Tanh(Softplus(x), "_kernel='mine'"))`, because(errLabel)},
		"a node with too few inputs": {"y := Mul(Tanh(Softplus(x)))", because(errFormula)},
		"a name that is needed anew": {parts + `"y/Const = NoOp()"`, fusedMish},
	}, Activations)
}

func TestFunctions(t *testing.T) {
	const (
		mish  = "s = Softplus(a) T=float32; h = Tanh(s:activations:0) T=float32; m = Mul(a, h:y:0) T=float32; n = Neg(m:z:0); end;"
		inner = "func g(a) m:z:0 n:y:0;" + mish
	)
	for name, test := range map[string]struct {
		model, unfused string
		fused          bool
	}{
		"called":            {model: "y = f(x); func f(a) c:result0:0; c = g(a); end;" + inner, fused: true},
		"a loop's body":     {model: "y = While(x) body=&g;" + inner, fused: true},
		"never called":      {model: "y = Neg(x);" + inner},
		"compiled":          {model: "y = f(x); func f(a) c:result0:0 _XlaMustCompile=true; c = g(a); end;" + inner, unfused: errCompiled.Error()},
		"a middle returned": {model: "y = g(x); func g(a) m:z:0 h:y:0;" + mish, unfused: match.ErrUsedElsewhere.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			r := &Run{Context: t.Context(), Graph: graph.New(graphtest.Parse(t, graphtest.Serve+test.model))}
			require.NoError(t, Activations(r))
			if test.unfused != "" {
				require.Equal(t, []Unfused{{Kind: "mish", Reason: test.unfused, Node: "m", Count: 1}}, r.Unfused)
			}
			g := graph.New(r.Graph.Meta).Function("g")
			inputs := map[string][]string{}
			for _, node := range g.Defs() {
				inputs[node.GetName()] = node.GetInput()
			}
			require.Equal(t, test.fused, g.Node("s") == nil)
			if test.fused {
				require.Equal(t, []string{"a", "m/Const:output:0"}, inputs["m"])
				require.Equal(t, []string{"m:y:0"}, inputs["n"])
				require.Equal(t, "m:y:0", g.Function.GetRet()["result0"])
			}
		})
	}
}
