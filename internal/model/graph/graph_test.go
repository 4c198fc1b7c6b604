package graph_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const float = tfpb.DataType_DT_FLOAT

var ofFloat = opdef.Attrs{"T": tfpb.TypeAttr(float)}

func parse(t *testing.T, text string) *graph.Graph { return graph.New(graphtest.Parse(t, text)) }

// requireGraph commits the edits, and requires the result to equal the graph that want describes.
func requireGraph(t *testing.T, want string, g *graph.Graph) {
	t.Helper()
	g.Commit()
	require.Equal(t, prototext.Format(graphtest.Parse(t, want)), prototext.Format(g.Meta))
}

func TestEditsAreWrittenInTheBodysOwnTerms(t *testing.T) {
	const split = "func f(a) %s; s = Unpack(a) T=float32 num=2;"
	for name, test := range map[string]struct {
		in, out string
		edit    func(*graph.Body)
	}{
		"a node after a value": {
			"x = Switch(p, p); y = Neg(x:1, ^x); p = P()", "x = Switch(p, p); y = Neg(Tanh, ^x); p = P(); Tanh = Tanh(x:1) T=float32",
			func(b *graph.Body) {
				x := b.Value("x:1")
				x.ReplaceUses(b.Add(graph.Spec{Op: "Tanh", Attrs: ofFloat, Inputs: []*graph.Value{x}}).Output(0))
			},
		},
		"the same in a function": {
			fmt.Sprintf(split, "s:output:1"), fmt.Sprintf(split, "s_1:y:0") + "s_1 = Tanh(s:output:1) T=float32",
			func(b *graph.Body) {
				x := b.Node("s").Output(1)
				x.ReplaceUses(b.Add(graph.Spec{Name: "s", Op: "Tanh", Attrs: ofFloat, Inputs: []*graph.Value{x}}).Output(0))
			},
		},
		"another op": {
			"func f(a, p) s:output_true:0; s = Switch(a, p, ^p) T=int32 _kernel='k' _note=1; n = Neg(s:output_false:0)",
			"func f(a, p) s:output:1; s = Unpack(a, ^p) num=2 _note=1; n = Neg(s:output:0)",
			func(b *graph.Body) { b.Node("s").Reset("Unpack", opdef.Attrs{"num": tfpb.IntAttr(2)}, b.Args()[0]) },
		},
		"an op that is unknown": {
			"func f(a) u:out:0; u = Unknown(a)", "func f(a) u:y:0; u = Neg(a)",
			func(b *graph.Body) { b.Node("u").Reset("Neg", nil, b.Args()...) },
		},
		"outputs with no number": {
			"func f(a) s:output_true; s = Switch(a, a); u = Unpack(a) num=2; r = R(s:output_true, u:output, v:list); v = V()",
			"func f(a) s:output:1; s = Unpack(a) num=2; u = Unpack(a) num=2; r = R(s:output:1, u:output:0, u:output:1, v:list); v = V()",
			func(b *graph.Body) { b.Node("s").Reset("Unpack", opdef.Attrs{"num": tfpb.IntAttr(2)}, b.Args()[0]) },
		},
		"a removed name is not used again": {
			"a = A(); b = B(^a); c = C(^b, ^a)", "a = A(); c = C(^a, ^b_1); b_1 = D()",
			func(b *graph.Body) {
				old := b.Node("b")
				old.Remove()
				old.ReplaceWaits(b.Add(graph.Spec{Name: "b", Op: "D"}))
			},
		},
		"one input": {
			"a = A(); b = B(); c = C(a:0, a); d = D(a:0)", "a = A(); b = B(); c = C(a, b:2); d = D(a:0)",
			func(b *graph.Body) { b.Node("c").SetInput(1, b.Node("b").Output(2)) },
		},
		"an argument and a result": {
			"func f(a) a", "func f(a, a_1) a a_1",
			func(b *graph.Body) { b.AddResult("result1", b.AddArg("a", float)) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := parse(t, test.in)
			before := g.Verify()
			test.edit(g.Bodies[len(g.Bodies)-1])
			require.Empty(t, g.Verify().Since(before))
			requireGraph(t, test.out, g)
		})
	}
}

func TestWhatIsNotEditedStaysAsItWas(t *testing.T) {
	meta := graphtest.Parse(t, "a = A(^gone, b:0, b:x:y:z, b:007); b = B(a:); func f(a) a:0; n = N(n:list); end; func g(a) n:y:0; n = Neg(a)")
	unknown := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "later")
	edited := meta.GetGraphDef().GetLibrary().GetFunction()[1]
	edited.GetNodeDef()[0].ProtoReflect().SetUnknown(unknown)
	want := proto.CloneOf(meta)
	want.GetGraphDef().GetLibrary().GetFunction()[1].NodeDef[0].Op = "Tanh"

	g := graph.New(meta)
	require.NotEmpty(t, g.Verify())
	g.Function("g").Node("n").Reset("Tanh", nil, g.Function("g").Args()...)
	g.Commit()
	require.True(t, proto.Equal(want, meta), "%v", meta)
}

func TestUses(t *testing.T) {
	for text, want := range map[string][]graph.UseKind{
		"":                                   nil,
		"y = Add(n, n:1, ^n)":                {graph.Read, graph.Read, graph.Awaited},
		`y = Y() _class={list{s:"loc:@n"}}`:  {graph.Colocated},
		"signature s(n) n":                   {graph.Fed, graph.Named},
		`saver_def { restore_op_name: "n" }`: {graph.Named},
		`asset_file_def { tensor_info { name: "n:0" } }`:                                                           {graph.Fed},
		`collection_def { key: "k" value { node_list { value: "n:0" } } }`:                                         {graph.Named},
		`collection_def { key: "k" value { bytes_list { value: "\x0a\x03n:0" } } }`:                                {graph.Named},
		`object_graph_def { nodes { constant { operation: "n" } } }`:                                               {graph.Named},
		"func f() n:y:0; n = N()":                                                                                  {graph.Returned},
		`func f(); n = N(); object_graph_def { nodes { captured_tensor { name: "n:0" concrete_function: "f" } } }`: {graph.Named},
	} {
		g := parse(t, "n = N();"+text)
		n := g.Bodies[len(g.Bodies)-1].Node("n")
		var kinds []graph.UseKind
		for _, use := range n.Uses() {
			kinds = append(kinds, use.Kind)
		}
		require.ElementsMatch(t, want, kinds, text)
		require.Equal(t, len(want), n.UseCount(), text)
		require.Equal(t, slices.Contains(want, graph.Fed), n.Output(0).IsFed(), text)
		require.False(t, n.Output(1).IsFed(), text)
	}
}

func TestARemovedNodeUsesNothing(t *testing.T) {
	main := parse(t, `n = N(); y = Y(n, ^n) _class={list{s:"loc:@n"}}`).Main()
	require.Equal(t, 3, main.Node("n").UseCount())
	main.Node("y").Remove()
	require.Empty(t, main.Node("n").Uses())
	require.Nil(t, main.Node("y"))
}

func TestTypesAndIndexes(t *testing.T) {
	const recorded = `meta_info_def { stripped_op_list { op { name: "Two" output_arg { name: "many" type: DT_BOOL number_attr: "N" } ` +
		`output_arg { name: "last" type_attr: "T" } attr { name: "T" default_value { type: DT_INT64 } } } } };`
	f := parse(t, recorded+"func f(a); two = Two() N=3; bare = Two(); c = f(a); u = Unknown(); v = VariableV2() dtype={type:DT_HALF_REF}").Function("f")
	for name, want := range map[string]string{
		"a": "0 DT_FLOAT", "two:many:2": "2 DT_BOOL", "two:last:0": "3 DT_INT64", "v:ref:0": "0 DT_HALF",
		"two:many:3": "-1 DT_INVALID", "bare:last:0": "-1 DT_INVALID", "u:y:0": "-1 DT_INVALID", "c:none:0": "-1 DT_INVALID",
	} {
		require.Equal(t, want, fmt.Sprint(f.Value(name).Index(), " ", f.Value(name).Type()), name)
	}
	require.Same(t, f.Value("two:last:0"), f.Node("two").Output(3))
}

func TestVerify(t *testing.T) {
	const x = "x = Placeholder() dtype=float32;"
	for text, want := range map[string]string{
		x + "y = Neg(x) T=float32":                      "[]",
		x + "m = Merge(x, n) N=2; n = NextIteration(m)": "[]",
		x + x:                               "[two nodes are named x]",
		"func f(); end; func f()":           "[in function f: another function has its name]",
		"y = Y(^gone)":                      "[node gone is used, but is not there]",
		x + "y = Y(x:1)":                    "[x:1 is used, but Placeholder has no such output]",
		"func f() n; n = N()":               "[in function f: n is not how this body names an output of N]",
		"a = A(b); b = B(^a)":               "[node a is in a cycle, or after one]",
		x + "y = Neg(x) T=int32":            "[node y takes int32, but x is float32]",
		x + "y = Neg(x, x)":                 "[node y has 2 inputs, but Neg takes 1]",
		"func f(a) s:output:0; s = Rank(a)": "[in function f: result result0 takes float32, but s:output:0 is int32]",
		`graph_def { library { function { signature { name: "f" output_arg { name: "r" } control_output: "c" } } } }`: "[in function f: result r is not bound in function f: control result c is not bound]",
	} {
		require.Equal(t, want, fmt.Sprint(parse(t, text).Verify()), text)
	}

	g := parse(t, x+"y = Y(x, y); func f(a); n = N(a)")
	before := g.Verify()
	g.Main().Node("x").Remove()
	g.Function("f").Node("n").SetInput(0, g.Main().Value("y"))
	require.Equal(t, "[node x is used, but is not there the uses of node y are not this body's edges from it "+
		"in function f: the uses of node y are not this body's edges from it]", fmt.Sprint(g.Verify().Since(before)))
}
