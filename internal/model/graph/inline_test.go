package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

const (
	source = "x = Placeholder() dtype=float32;"
	negate = "func f(a) n:y:0; n = Neg(a); end;"
)

// requires makes a node a control result of the first function.
func requires(g *graph.Graph, node string) { g.Bodies[1].AddControlResult(g.Bodies[1].Node(node)) }

func TestInline(t *testing.T) {
	for name, test := range map[string]struct{ graph, required, want string }{
		"a call": {graph: "c = PartitionedCall(x) f=&f Tin=[float32] Tout=[float32];" + negate,
			want: "c/n = Neg(x); c = Identity(c/n)"},
		"a name that is taken": {graph: "c = f(x); c/n = NoOp();" + negate,
			want: "c/n_1 = Neg(x); c = Identity(c/n_1); c/n = NoOp()"},
		"several results": {graph: "c = f(x); func f(a) s:output:1 a; s = Unpack(a) num=2; unread = Neg(a)",
			want: "c/s = Unpack(x); c = IdentityN(c/s:1, x)"},
		"a call that waits": {graph: "w = NoOp(); c = f(x, ^w); func f(a) m:z:0; m = Mul(a, k:output:0); k = Const()",
			want: "w = NoOp(); c/inputs = Identity(x, ^w); c/m = Mul(c/inputs, c/k); c/k = Const(^c/inputs); c = Identity(c/m, ^w)"},
		"in a branch of TensorFlow 1": {graph: "s = Switch(x, p); c = f(s:1); func f(a) k:output:0; k = Const()",
			want: "s = Switch(x, p); c/inputs = Identity(s:1); c/k = Const(^c/inputs); c/a = Identity(c/inputs); c = Identity(c/k, ^c/a)"},
		"effects": {graph: "c = f(x); func f(a) a; check = CheckNumerics(a); other = Unknown(a); n = Neg(a)", required: "n",
			want: "c/check = CheckNumerics(x); c/other = Unknown(x); c/n = Neg(x); c = Identity(x, ^c/check, ^c/other, ^c/n)"},
		"an effect that a result needs": {graph: "c = f(x); func f(a) n:y:0; check = CheckNumerics(a); n = Neg(a, ^check)", required: "check",
			want: "c/check = CheckNumerics(x); c/n = Neg(x, ^c/check); c = Identity(c/n)"},
		"a wait for an argument": {graph: "c = f(x); func f(a) k:output:0; k = Const(^a)",
			want: "c/k = Const(^c/a); c/a = Identity(x); c = Identity(c/k)"},
		"arguments that are ignored": {graph: "e = Effect(); c = f(x, e); func f(a, b)",
			want: "e = Effect(); c/b = Identity(e); c = NoOp(^c/b)"},
		"devices": {graph: "c = f(x) @/gpu:0; func f(a) m:y:0; n = Neg(a) @/cpu:0; m = Neg(n:y:0)",
			want: "c/n = Neg(x)/cpu:0; c/m = Neg(c/n)/gpu:0; c = Identity(c/m)/gpu:0"},
		"colocation": {graph: `c = f(x); func f(a) m:y:0; n = Neg(a); m = Neg(n:y:0) _class={list{s:"loc:@n",s:"loc:@a"}}`,
			want: "c/n = Neg(x); c/m = Neg(c/n)loc:@c/nloc:@x; c = Identity(c/m)"},
		"into a function": {graph: "func f(a) u:out:3; u = Unknown(a); end; func g(b) c:result0:0; c = f(b)",
			want: "c/u = Unknown(b); c = Identity(c/u:out:3)"},
	} {
		t.Run(name, func(t *testing.T) {
			g := parse(t, source+"p = P();"+test.graph)
			if test.required != "" {
				requires(g, test.required)
			}
			body := g.Function("g")
			if body == nil {
				body = g.Main()
			}
			_, err := body.Node("c").Inline()
			require.NoError(t, err)
			require.Empty(t, g.Verify())
			var lines []string
			for _, node := range body.Defs() {
				line := fmt.Sprintf("%s = %s(%s)%s", node.GetName(), node.GetOp(), strings.Join(node.GetInput(), ", "), node.GetDevice())
				for _, with := range node.GetAttr()["_class"].GetList().GetS() {
					line += string(with)
				}
				lines = append(lines, line)
			}
			require.Equal(t, test.want, strings.TrimPrefix(strings.Join(lines, "; "), "x = Placeholder(); p = P(); "))
		})
	}
}

func TestInlineRefuses(t *testing.T) {
	for text, want := range map[string]error{
		"c = If(x, x) then_branch=&f;" + negate:                                   graph.ErrNoPlainCall,
		"c = PartitionedCall(x) f=&gone":                                          graph.ErrNoPlainCall,
		"c = f(x) _XlaMustCompile=true;" + negate:                                 graph.ErrMustStay,
		"c = f(x); func f(a) a _XlaMustCompile=true":                              graph.ErrMustStay,
		"c = f(x); func f(a) a _noinline=true":                                    graph.ErrMustStay,
		"c = f(x); func f(a) a api_implements='lstm'":                             graph.ErrMustStay,
		"c = f(x); func f(a) a; e = Enter(a)":                                     graph.ErrMustStay,
		"c = f(x); func f(a) a; h = T() use_node_name_sharing=true":               graph.ErrMustStay,
		"c = f(x); func f(a); i = If(a) then_branch=&g; end; func g(a); c = f(a)": graph.ErrRecursive,
		"c = f(x); func f(a) u:out:0; u = Unknown(a)":                             graph.ErrUnknownOp,
		"c = f(x, x);" + negate:                                                   graph.ErrDamaged,
		"c = f(x); y = Neg(c:1);" + negate:                                        graph.ErrDamaged,
		"c = f(x); func f(a) gone:y:0":                                            graph.ErrDamaged,
	} {
		g := parse(t, source+text)
		_, err := g.Main().Node("c").Inline()
		require.ErrorIs(t, err, want, text)
		requireGraph(t, source+text, g)
	}
}

func TestInlineCallsStopsAtALimit(t *testing.T) {
	text := source + "c = f0(x);"
	for i := range 40 {
		text += fmt.Sprintf("func f%d(a) c:result0:0; c = f%d(a); end;", i, i+1)
	}
	g := parse(t, text+"func f40(a) a")
	require.Equal(t, 32, g.Main().InlineCalls())
	require.Equal(t, 9, g.Main().InlineCalls())
	require.Empty(t, g.Verify())
	require.Len(t, g.Reachable(), 1)
}
