package graph_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func dims(sizes ...int) (text string) {
	for _, size := range sizes {
		text += fmt.Sprintf("dim{size:%d}", size)
	}
	return text
}

func traced(sizes ...int) string { return " _output_shapes={list{shape{" + dims(sizes...) + "}}};" }

func ensure(name, input string, sizes ...int) string {
	return fmt.Sprintf("%s = EnsureShape(%s) shape={shape{%s}};", name, input, dims(sizes...))
}

func vector(name string, values ...int) string {
	text := name + " = Const() value={tensor{dtype:DT_INT32,tensor_shape{" + dims(len(values)) + "}"
	for _, value := range values {
		text += fmt.Sprint(",int_val:", value)
	}
	return text + "}};"
}

func showShape(shape []int64) string {
	if shape == nil {
		return "?"
	}
	return fmt.Sprint(shape)
}

func TestRecordedAndProvedShapes(t *testing.T) {
	const (
		read  = "y = ReadVariableOp(a);"
		loop  = "l = While(x, v) cond=&cond body=&body; func cond(i, a); end;"
		takes = "func f(a); y = Neg(a);"
	)
	// Each has a node y in its last body. The variable v has the shape [2 3], and w has [2 5].
	for name, test := range map[string]struct{ graph, recorded, proved string }{
		"a placeholder":            {"y = Placeholder() shape={shape{" + dims(-1, 4) + "}}", "[-1 4]", "?"},
		"a traced shape":           {"y = Neg(x)" + traced(4), "[4]", "?"},
		"a constant":               {vector("y", 1, 2), "[2]", "[2]"},
		"a scalar":                 {"y = Const() value={tensor{dtype:DT_FLOAT}}", "[]", "[]"},
		"a constant that is fed":   {vector("y", 1, 2) + "signature s(y) y", "?", "?"},
		"a check":                  {ensure("e", "x", -1, 4) + "i = IdentityN(x, e); y = Tanh(i:1)" + traced(7), "[7]", "[-1 4]"},
		"two checks":               {ensure("e", "x", -1, 4) + ensure("y", "e", 3, -1), "?", "[3 4]"},
		"a check that is fed":      {ensure("e", "x", 4) + "y = Neg(e); signature s(e) y", "?", "?"},
		"a reshape":                {vector("k", -1, 4) + "y = Reshape(x, k)", "?", "[-1 4]"},
		"to sizes that are fed":    {vector("k", 2, 4) + "i = Identity(k); y = Reshape(x, i); signature s(k) y", "?", "?"},
		"to another's sizes":       {ensure("e", "x", 2, 4) + "s = Shape(e); y = Reshape(x, s)", "?", "[2 4]"},
		"broadcasting":             {ensure("a", "x", 5, -1, 1, -1, 1, 2) + ensure("b", "x", 1, -1, 3, 0, -1) + "y = Mul(a, b)", "?", "[5 -1 -1 3 0 2]"},
		"with any rank":            {ensure("e", "x", 4) + "y = AddV2(e, x)", "?", "?"},
		"a transpose":              {ensure("e", "x", 2, -1, 4) + vector("k", 2, 0, 1) + "y = Transpose(e, k)", "?", "[4 2 -1]"},
		"a product":                {"r = ReadVariableOp(v); y = MatMul(x, r) transpose_b=true", "?", "[-1 2]"},
		"a cycle":                  {"y = Neg(y)", "?", "?"},
		"a variable":               {"a = Identity(v);" + read, "?", "[2 3]"},
		"its handle":               {"y = Identity(v)", "?", "?"},
		"a variable with no proof": {"a = VarHandleOp() shape={shape{" + dims(2) + "}};" + read, "?", "?"},
		"through two calls":        {"c = g(v); func g(b); c = If(b, b) then_branch=&f; end; func f(a);" + read, "?", "[2 3]"},
		"called with two":          {"c = f(v); d = f(w); func f(a);" + read, "?", "[2 -1]"},
		"called with anything":     {"c = f(v); d = f(x); func f(a);" + read, "?", "?"},
		"called by an unknown op":  {"c = f(v); d = Map(v) f=&f; func f(a);" + read, "?", "?"},
		"never called":             {"func f(a);" + read, "?", "?"},
		"with an alternative":      {"c = f(v); func f(a) api_implements='lstm';" + read, "?", "?"},
		"kept by a loop":           {loop + "func body(i, a) i same:output:0; same = Identity(a);" + read, "?", "[2 3]"},
		"changed by a loop":        {loop + "func body(i, a) a i;" + read, "?", "?"},
		"a tensor as an argument":  {vector("k", 1, 2) + "c = f(k);" + takes, "?", "[2]"},
		"a result":                 {"c = g(x); d = f(c); func g(a) e:output:0;" + ensure("e", "a", 6) + "end;" + takes, "?", "[6]"},
	} {
		g := parse(t, source+"v = VarHandleOp(); w = VarHandleOp();"+test.graph)
		g.ProveVariable(g.Main().Node("v"), []int64{2, 3})
		g.ProveVariable(g.Main().Node("w"), []int64{2, 5})
		y := g.Bodies[len(g.Bodies)-1].Node("y").Output(0)
		require.Equal(t, test.recorded, showShape(y.RecordedShape()), name)
		require.Equal(t, test.proved, showShape(y.ProvedShape()), name)
	}
}

func TestAnEditEndsAProof(t *testing.T) {
	main := parse(t, source+ensure("e", "x", 4)+"y = Neg(e)").Main()
	require.Equal(t, []int64{4}, main.Value("y").ProvedShape())
	main.Node("y").SetInput(0, main.Value("x"))
	require.Nil(t, main.Value("y").ProvedShape())
}
