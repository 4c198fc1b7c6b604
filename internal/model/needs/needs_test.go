package needs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

const serve = graphtest.Serve

// reachOf describes each Use of the op Probe in a graph: its flags, and the entries that run it.
func reachOf(t *testing.T, text string) string {
	var all []string
	for _, use := range Of(graph.New(graphtest.Parse(t, text))).Uses {
		if use.Op() != "Probe" {
			continue
		}
		var words []string
		for _, flag := range []struct {
			set  bool
			word string
		}{
			{use.ReadsWholeList, "list"}, {use.Inferred, "inferred"}, {use.Placed, "placed"}, {use.Compiled, "compiled"},
			{use.Runs != nil, fmt.Sprint("runs", use.Runs)}, {use.RunsIfStateful != nil, fmt.Sprint("stateful", use.RunsIfStateful)},
			{use.Damage != nil, fmt.Sprint(use.Damage)},
		} {
			if flag.set {
				words = append(words, flag.word)
			}
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

func TestWhatAGraphReaches(t *testing.T) {
	const f, neg = "func f(a) p:y:0; p = Probe(a); end;", "y = Neg(x);"
	for name, test := range map[string]struct{ graph, want string }{
		"a signature's node":      {serve + "y = Probe(x)", "inferred placed runs[0]"},
		"a node that none needs":  {serve + neg + "p = Probe(x)", "inferred placed"},
		"a node behind a feed":    {"p = Probe(); x = Neg(p); y = Neg(x:0); signature s(x) y", "inferred placed"},
		"a control edge":          {serve + "p = Probe(); y = Neg(x, ^p)", "inferred placed runs[0]"},
		"no signature":            {"p = Probe()", "inferred placed runs[-1]"},
		"the second signature":    {serve + neg + "p = Probe(x); signature z(x) p", "inferred placed runs[1]"},
		"the init op":             {serve + neg + "p = Probe(); signature __saved_model_init_op() p", "inferred placed runs[-1]"},
		"the restore op":          {serve + neg + `p = Probe(); saver_def { restore_op_name: "p" }`, "inferred placed runs[-1]"},
		"a sparse output":         {neg + `p = Probe(); signature_def { key: "s" value { outputs { key: "o" value { coo_sparse { values_tensor_name: "p:1" } } } } }`, "inferred placed runs[0]"},
		"an unused function":      {serve + neg + f, ""},
		"a called function":       {serve + graphtest.Call("y", "f", "x") + f, "inferred runs[0]"},
		"a function as an op":     {serve + "y = f(x);" + f, "inferred runs[0]"},
		"a call that none needs":  {serve + neg + graphtest.Call("c", "f", "x") + f, "inferred"},
		"a branch":                {serve + "y = If(x, x) then_branch=&f;" + f, "runs[0]"},
		"a lowered branch":        {serve + neg + "c = If(x, x) then_branch=&f _lower_using_switch_merge=true;" + f, "placed"},
		"a list of branches":      {serve + `y = Case(x, x) branches={list{func{name:"f"}}};` + f, "runs[0]"},
		"an unread result":        {serve + graphtest.Call("y", "f", "x") + "func f(a) n:y:0; n = Neg(a); p = Probe(a); end", "inferred stateful[0]"},
		"a whole list":            {serve + "y = f(x); func f(a) p:y:0; u = Unknown(a); p = Probe(u:all); end", "list inferred runs[0]"},
		"recursion":               {serve + "y = f(x); func f(a) p:y:0; c = f(a); p = Probe(c:y:0); end", "inferred runs[0]"},
		"under jit_compile":       {serve + "y = g(x); func g(a) c:y:0 _XlaMustCompile=true; c = f(a); end;" + f, "inferred compiled runs[0]"},
		"nodes that are alike":    {serve + "p = Probe(x) n=1 _class='a'; y = Probe(p) n=1", "inferred placed runs[0]"},
		"nodes that differ":       {serve + "p = Probe(x) n=1; y = Probe(x) n=2", "inferred placed; inferred placed runs[0]"},
		"attributes that trade":   {serve + "p = Probe(x) a=1 b=2; y = Probe(x) a=2 b=1", "inferred placed; inferred placed runs[0]"},
		"a layer's cuDNN variant": {serve + graphtest.Call("y", "gpu", "x") + "func cpu(a) a api_implements='l' api_preferred_device='CPU'; end; func gpu(a) p:y:0 api_implements='l' api_preferred_device='GPU'; p = Probe(a); end", "inferred"},
	} {
		require.Equal(t, test.want, reachOf(t, test.graph), name)
	}
}

func TestConstantsAreCheckedThroughCalls(t *testing.T) {
	if catalog.Lookup("Probe") == nil {
		builder.Define(builder.Def{
			Family: catalog.Private, Name: "Probe", Inputs: []string{"x: float", "table: int32"}, Outputs: []string{"y: float"},
			CheckConstants: func(inputs []*tensor.Tensor) error {
				if table := inputs[1]; table != nil && table.Int(1) < 0 {
					return errors.New("negative")
				}
				return nil
			},
		})
	}
	constant := func(name string, value int) string {
		return fmt.Sprintf("%s = Const() value={tensor{dtype:DT_INT32,tensor_shape{dim{size:2}},int_val:%d}};", name, value)
	}
	const functions = "func outer(a, b) c:y:0; i = Identity(b); c = If(a, a, i:output:0) then_branch=&inner; end;" +
		"func inner(a, b) p:y:0; p = Probe(a, b); end;"
	good := serve + functions + constant("good", 1) + constant("bad", -1) + "y = outer(x, good);"
	require.Equal(t, "runs[0]", reachOf(t, good))
	require.Equal(t, "runs[0] negative", reachOf(t, good+"z = outer(x, bad)"))
}
