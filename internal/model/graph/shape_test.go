package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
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
	// Each case has a node y in its last body. The variable v has the shape [2 3], and w has [2 5].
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

// integer returns a scalar constant.
func integer(name string, value int) string {
	return fmt.Sprintf("%s = Const() value={tensor{dtype:DT_INT32,int_val:%d}};", name, value)
}

// showSizes writes the proved sizes of y, with a letter for each that is the same as one of e's, and ... for unproved axes.
func showSizes(main *graph.Body) string {
	known, _ := main.Value("e").ProvedSizes()
	sizes, all := main.Value("y").ProvedSizes()
	var words []string
	if !all {
		words = append(words, "...")
	}
	for _, size := range sizes {
		switch value, fixed := size.Number(); {
		case fixed:
			words = append(words, fmt.Sprint(value))
		case slices.ContainsFunc(known, size.Same):
			words = append(words, string("BT"[slices.IndexFunc(known, size.Same)]))
		case size.Same(graph.Product(known[:2]...)):
			words = append(words, "BT")
		default:
			words = append(words, "?")
		}
	}
	return strings.Join(words, " ")
}

func TestProvedSizes(t *testing.T) {
	start := source + "z = Placeholder();" + ensure("e", "z", -1, -1, 6) + ensure("w", "x", 6, 2, 3) + ensure("table", "x", 9, 4) + ensure("o", "x", -1, -1, 1) +
		integer("zero", 0) + integer("one", 1) + integer("two", 2) + integer("last", -1) + vector("v0", 0) + vector("v1", 1) + vector("v2", 2) +
		"s = Shape(e); b = StridedSlice(s, v0, v1, v1) shrink_axis_mask=1; t = StridedSlice(s, v1, v2, v1) shrink_axis_mask=1;"
	for text, want := range map[string]string{
		"p = Pack(b, last, two); y = Reshape(e, p)":                                  "B ? 2",
		integer("c", 3) + "p = Pack(b, last, two, c); y = Reshape(e, p)":             "B T 2 3",
		vector("k", -1, 6) + "y = Reshape(e, k)":                                     "BT 6",
		"m = Mul(b, t); p = Pack(m, last); y = Fill(p, x)":                           "BT ?",
		"h = StridedSlice(s, v0, v2, v1); c = ConcatV2(h, v1, zero); y = Fill(c, x)": "B T 1",
		"r = Range(zero, t, one); y = ExpandDims(r, zero)":                           "1 T",
		"y = Range(one, t, one)":                                                     "?",
		"y = Einsum(e, w) equation='abc,cde->abde'":                                  "B T 2 3",
		"y = Einsum(x, w) equation='abc,cde->abde'":                                  "? ? 2 3",
		"y = Einsum(x, table) equation='...c,cd->...d'":                              "... 4",
		"y = BatchMatMulV2(e, e) adj_y=true":                                         "B T T",
		"y = BatchMatMulV2(x, table)":                                                "... ? 4",
		"y = GatherV2(table, x, zero)":                                               "... 4",
		"y = GatherV2(table, e, one)":                                                "9 B T 6",
		"y = GatherV2(table, e, one) batch_dims=1":                                   "...",
		"y = AddV2(e, o)":                                                            "? ? 6",
		"y = AddV2(e, x)":                                                            "... ? ? 6",
		"m = Mean(e, last) keep_dims=true; y = Sub(e, m)":                            "B T 6",
		"y = Sum(e, v1)":                                                             "B 6",
		"y = Sum(e, x)":                                                              "...",
		"g = GatherV2(table, x, zero); y = Mean(g, two) keep_dims=true":              "... ?",
		"p = Split(two, e) num_split=3; y = Neg(p:2)":                                "B T 2",
		"p = Unpack(e) axis=-1; y = Neg(p:5)":                                        "B T",
		"y = Pack(e, x) axis=-2":                                                     "B T 2 6",
		"y = ConcatV2(e, o, last)":                                                   "B T 7",
		"y = ConcatV2(e, x, last)":                                                   "B T ?",
		"y = Squeeze(o) squeeze_dims={list{i:-1}}":                                   "? ?",
		"y = Squeeze(o)":                                                             "...",
		vector("k", 0, 0, 0) + vector("u", 1, 1, 1) + "y = StridedSlice(e, k, k, u) ellipsis_mask=1 new_axis_mask=2 shrink_axis_mask=4": "B T 1",
		vector("k", 0, 1, 2) + "y = Transpose(x, k)":                                                     "...",
		vector("k", 1, 0, 2) + "y = Transpose(e, k)":                                                     "T B 6",
		vector("k", 1, 1, 2) + "y = Tile(e, k)":                                                          "B T 12",
		"y = Equal(e, o) incompatible_shape_error=false":                                                 "...",
		"y = Opbridge>Dense(e, w, x)":                                                                    "B T 2 3",
		"y = Opbridge>Dense(x, table, x)":                                                                "... 4",
		"y = Opbridge>LayerNorm(e, x, one, x, x)":                                                        "B T 6",
		"h = Opbridge>Dense(e, w, x); y = Opbridge>Attention(h, h, h, one) output_layout='BTF'":          "B T 6",
		"h = Opbridge>Dense(e, w, x); y = Opbridge>Attention(h, h, h, x) output_layout='BNTH'":           "? 2 ? 3",
		"y = f(e); func f(a) a; end":                                                                     "? ? 6",
		"y = If(x, e) then_branch=&f else_branch=&g; func f(a) a; end; func g(a) n:y:0; n = Neg(a); end": "? ? 6",
	} {
		require.Equal(t, want, showSizes(parse(t, start+text).Main()), text)
	}
}

func TestAnEditEndsAProof(t *testing.T) {
	main := parse(t, source+ensure("e", "x", 4)+"y = Neg(e)").Main()
	require.Equal(t, []int64{4}, main.Value("y").ProvedShape())
	main.Node("y").SetInput(0, main.Value("x"))
	require.Nil(t, main.Value("y").ProvedShape())
}
