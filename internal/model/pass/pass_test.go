package pass

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

func TestThePassesKeepToTheirConstraints(t *testing.T) {
	var order []Name
	for _, pass := range passes {
		order = append(order, pass.name)
	}
	for _, c := range constraints {
		require.Subset(t, order, []Name{c.before, c.after})
		require.Less(t, slices.Index(order, c.before), slices.Index(order, c.after), c.why)
	}
}

// splitSigns gives -x, and a list of copies of x.
func splitSigns(t *testing.T) (*catalog.Op, catalog.Stock) {
	op, err := builder.Def{
		Name: "Signs", Inputs: []string{"x: T"}, Outputs: []string{"negated: T", "copies: N * T"}, Attrs: []string{"T: type", "N: int"},
		Compose: func(g *builder.Graph, in []builder.Value) []builder.Value {
			if g.Int("N") > 2 {
				g.Refuse("N is too large")
			}
			negated := in[0].Op("Neg")
			return append([]builder.Value{negated}, slices.Repeat([]builder.Value{negated.Op("Neg")}, int(g.Int("N")))...)
		},
	}.Parse()
	require.NoError(t, err)
	neg, err := opdef.Parse("Neg", []string{"x: T"}, []string{"y: T"}, []string{"T: type"})
	require.NoError(t, err)
	return op, func(name string) *tfpb.OpDef { return map[string]*tfpb.OpDef{"Neg": neg}[name] }
}

func TestPassesGraphInGraphOut(t *testing.T) {
	op, stock := splitSigns(t)
	replace := func(r Replacement) map[string]Replacement {
		r.Op, r.Inline = op, func(string) *catalog.Op { return nil }
		return map[string]Replacement{"Signs": r}
	}
	const (
		calls   = "x = Placeholder() dtype=float32; func f(a) a; end; w = f(x); y = f(x); z = f(x);"
		signs   = "s = Signs(a) T=float32 N=2;"
		spliced = "s/opbridge/Neg_1 = Neg(a) T=float32; s/opbridge/Neg_2 = Neg(s/opbridge/Neg_1:y:0) T=float32;" +
			"s = IdentityN(s/opbridge/Neg_1:y:0, s/opbridge/Neg_2:y:0, s/opbridge/Neg_2:y:0) T=[float32,float32,float32];"
	)
	for name, test := range map[string]struct {
		job     Job
		in, out string
	}{
		"nothing": {Job{}, "y = Signs(x) @/gpu:0", "y = Signs(x) @/gpu:0"},
		"uncompile": {Job{Uncompile: true},
			"y = f(x) _XlaMustCompile=true; func f(a) a _XlaMustCompile=true _noinline=true; end", "y = f(x); func f(a) a _noinline=true; end"},
		"uncompile all but some": {Job{Uncompile: true, KeepCompiled: []string{"g"}},
			"y = f(x) _XlaMustCompile=true; func f(a) a _XlaMustCompile=true; c = g(a) _XlaMustCompile=true; end; func g(a) a _XlaMustCompile=true; end",
			"y = f(x); func f(a) a; c = g(a) _XlaMustCompile=true; end; func g(a) a _XlaMustCompile=true; end"},
		"unpin": {Job{Unpin: true, GPUs: 1},
			"a = A() @/gpu:0; b = B() @/device:GPU:1; c = C() @/job:w/gpu:1; func f(); d = D() @/gpu:2; end",
			"a = A() @/gpu:0; b = B(); c = C() @/job:w/gpu:1; func f(); d = D(); end"},
		"defaults": {Job{Defaults: map[string]opdef.Attrs{"A": {"n": tfpb.IntAttr(1)}}},
			"a = A(); b = A() n=2; c = C(); func f(); d = A(); end", "a = A() n=1; b = A() n=2; c = C(); func f(); d = A() n=1; end"},
		"separate": {Job{Separate: true},
			calls + "signature two(x) y z; signature one(x) w", calls + "signature two(x) y z; signature one(x) w;" +
				"opbridge_alone/y/0 = Identity(y) T=float32; opbridge_alone/z/0 = Identity(z) T=float32"},
		"splice follows outputs and lists": {Job{Splice: replace(Replacement{})},
			"func f(a) s:copies:1 r:y:0;" + signs + "r = R(s:negated:0, s:copies:0); end",
			"func f(a) s:output:2 r:y:0;" + spliced + "r = R(s:output:0, s:output:1); end"},
		"splice only what is compiled": {Job{Splice: replace(Replacement{OnlyCompiled: true})},
			"func f(a);" + signs + "end; func g(a) _XlaMustCompile=true;" + signs + "end",
			"func f(a);" + signs + "end; func g(a) _XlaMustCompile=true;" + spliced + "end"},
		"splice leaves what a kernel serves": {Job{Splice: replace(Replacement{Except: []*tfpb.KernelDef{{}}})}, signs, signs},
		"splice may leave a faulty node":     {Job{Splice: replace(Replacement{}), KeepFaulty: true}, "s = Signs(a) T=float32 N=3", "s = Signs(a) T=float32 N=3"},
		"the op list follows": {Job{Splice: replace(Replacement{})},
			`meta_info_def { stripped_op_list { op { name: "Signs" } op { name: "Unused" } } }; func f(a);` + signs + "end",
			"meta_info_def { stripped_op_list { op { " + strings.ReplaceAll(prototext.Format(stock("Neg")), "\n", " ") +
				` } op { name: "Unused" } } }; func f(a);` + spliced + "end"},
	} {
		meta := graphtest.Parse(t, test.in)
		test.job.Stock = stock
		_, err := test.job.Run(t.Context(), graph.New(meta))
		require.NoError(t, err, name)
		require.Equal(t, prototext.Format(graphtest.Parse(t, test.out)), prototext.Format(meta), name)
	}

	for text, cause := range map[string]string{
		"func f(a); s = Signs(a) T=float32 N=3; end": "in function f: node s (Signs): N is too large",
		"s = Signs(a, a) T=float32 N=1":              "node s (Signs): it has 2 inputs, but the op takes 1",
		"s = Signs(a) T=float32 N=99999999999":       "node s (Signs): attribute N is 99999999999, which is no length of a list",
	} {
		_, err := (&Job{Stock: stock, Splice: replace(Replacement{})}).Run(t.Context(), graph.New(graphtest.Parse(t, text)))
		require.EqualError(t, err, cause)
	}
}
