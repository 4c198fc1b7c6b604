package stopflag

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
)

const (
	serve = graphtest.Serve
	// loopFunctions are the condition and the body of a loop, and looping is a function that has such a loop.
	loopFunctions = "func cond(a) a; end; func body(a) a; end;"
	looping       = "func looping(a) w:output:0; w = StatelessWhile(a) T=[float32] cond=&cond body=&body; end;" + loopFunctions
)

// add adds the flag to a graph, and checks that this caused no new faults.
func add(t *testing.T, text string) (*graph.Graph, Flag) {
	t.Helper()
	g := graph.New(graphtest.Parse(t, text))
	before := g.Verify()
	flag := Add(g)
	g.Commit()
	require.Empty(t, graph.New(g.Meta).Verify().Since(before))
	return g, flag
}

// edges lists a body's nodes with their inputs, and its results.
func edges(body *graph.Body) string {
	var lines []string
	for _, node := range body.Defs() {
		lines = append(lines, node.GetName()+" = "+node.GetOp()+"("+strings.Join(node.GetInput(), ", ")+")")
	}
	for _, result := range body.Results() {
		lines = append(lines, "return "+result.Name())
	}
	for _, required := range body.ControlResults() {
		lines = append(lines, "require "+required.Name())
	}
	return strings.ReplaceAll(strings.Join(lines, "; "), flagName, "F")
}

const mainFlag = "F/default = Const(); F = PlaceholderWithDefault(F/default)"

func TestGraphInGraphOut(t *testing.T) {
	for name, test := range map[string]struct {
		in  string
		out map[string]string
	}{
		"a loop in a call": {serve + graphtest.Call("y", "looping", "x") + looping, map[string]string{
			"":        "x = Placeholder(); y = StatefulPartitionedCall(x, F); " + mainFlag,
			"looping": "w = StatelessWhile(a, F); return w:output:0",
			"cond":    "F/Identity = Identity(F); F/condition = Identity(a, ^F/Identity); return F/condition:output:0",
			"body":    "F/Reshape = Reshape(F, F); return a; return F/Reshape:output:0",
		}},
		"a fused layer": {serve + "mask = Const() dtype=bool; one = Const() dtype=int32; y = Opbridge>GRU(x, mask, one)", map[string]string{
			"": "x = Placeholder(); mask = Const(); one = Const(); y = Opbridge>GRU(x, mask, F); " + mainFlag,
		}},
		"two loops that share their functions": {
			serve + "w = While(x) T=[float32] cond=&cond body=&body; y = While(w) T=[float32] cond=&cond body=&body;" + loopFunctions,
			map[string]string{
				"":     "x = Placeholder(); w = While(x, F); y = While(w, F); " + mainFlag,
				"body": "F/Reshape = Reshape(F, F); return a; return F/Reshape:output:0",
			},
		},
		"a caller that the flag does not reach": {serve + "y = looping(x); func unused(a) c:result0:0; c = looping(a); end;" + looping, map[string]string{
			"unused": "c = looping(a, F:output:0); F = Const(); return c:result0:0",
		}},
		"a reader of all of a loop's outputs": {
			serve + "y = f(x); func f(a) i:output:0; w = While(a) T=[float32] cond=&cond body=&body; i = IdentityN(w:output) T=[float32]; end;" + loopFunctions,
			map[string]string{"f": "w = While(a, F); i = IdentityN(w:output:0); return i:output:0"},
		},
		"a reduction": {serve + "y = ReduceDataset(x, x) f=&f; func f(a, b) a; end", map[string]string{
			"f": "F/Reshape = Reshape(F, F); return a; require F/Reshape",
		}},
		"a loop of TensorFlow 1, with a call in it and one after it": {serve + `
			e = Enter(x) frame_name='loop'; m = Merge(e, n) N=2; c = LoopCond(m); s = Switch(m, c)
			within = looping(s:1); n = NextIteration(within); out = Exit(s); y = looping(out);` + looping, map[string]string{
			"": "x = Placeholder(); e = Enter(x); m = Merge(e, n); c = LoopCond(m, ^F/Merge); s = Switch(m, c); " +
				"within = looping(s:1, F/Enter_1); n = NextIteration(within); out = Exit(s); y = looping(out, F); " + mainFlag +
				"; F/Enter = Enter(F); F/Merge = Merge(F/Enter, F/NextIteration); F/Switch = Switch(F/Merge, c); " +
				"F/Reshape = Reshape(F/Switch:1, F/Switch:1); F/NextIteration = NextIteration(F/Reshape); F/Enter_1 = Enter(F)",
		}},
	} {
		g, flag := add(t, test.in)
		require.Equal(t, Flag{Tensor: flagName + ":0", Stops: []string{"serving_default"}}, flag, name)
		for _, body := range g.Bodies {
			if want, ok := test.out[body.Name()]; ok {
				require.Equal(t, want, edges(body), name)
			}
		}
	}
}

func TestWhatTheFlagReaches(t *testing.T) {
	const (
		plain   = "func plain(a) a; end;"
		batched = "func batched(a) c:result0:0; c = looping(a); end;"
	)
	for name, test := range map[string]struct {
		in            string
		takers        string
		stops, misses bool
	}{
		"no loop":                   {in: "y = plain(x);" + plain},
		"a loop that is not called": {in: "y = plain(x); z = looping(x);" + plain + looping},
		"a loop before what is fed": {in: "x = looping(z); y = plain(x); z = Const();" + plain + looping},
		"all branches": {
			in: "y = If(x, x) Tin=[float32] then_branch=&looping else_branch=&plain;" + plain + looping, takers: "body cond looping plain", stops: true,
		},
		"all implementations": {
			in:     "y = cpu(x); func cpu(a) c:result0:0 api_implements='lstm'; c = looping(a); end; func gpu(a) a api_implements='lstm'; end;" + looping,
			takers: "body cond cpu gpu looping", stops: true,
		},
		"jit_compile":                  {in: "y = looping(x) _XlaMustCompile=true;" + looping},
		"a function that is also so":   {in: "y = looping(x); z = looping(x) _XlaMustCompile=true;" + looping},
		"a node for XLA, if it can":    {in: "y = looping(x) _XlaCompile=true;" + looping, misses: true},
		"a batch":                      {in: "y = BatchFunction(x) f=&looping;" + looping, misses: true},
		"a function that a batch runs": {in: "y = looping(x); z = BatchFunction(x) f=&looping;" + looping, misses: true},
		"one loop by both ways": {
			in: "z = looping(x); y = BatchFunction(z) f=&batched;" + batched + looping, takers: "body cond looping", stops: true, misses: true,
		},
		"a function with a gradient": {
			in: `y = looping(x); graph_def { library { gradient { function_name: "looping" gradient_func: "plain" } } };` + plain + looping, misses: true,
		},
		"a body that is also called":   {in: "y = looping(x); z = body(x);" + looping, misses: true},
		"a loop that has no body":      {in: "y = While(x) cond=&cond;" + loopFunctions, misses: true},
		"a condition with no result":   {in: "y = While(x) cond=&none body=&body; func none(a); end;" + loopFunctions, misses: true},
		"a function that calls itself": {in: "y = f(x); func f(a) a; c = f(a); d = looping(a); end;" + looping, takers: "body cond f looping", stops: true},
	} {
		text := "signature serving_default(x) y;" + test.in
		if !strings.HasPrefix(test.in, "x =") {
			text += "; x = Placeholder() dtype=float32"
		}
		g, flag := add(t, text)
		var takers []string
		for _, body := range g.Bodies {
			if slices.ContainsFunc(body.Args(), func(arg *graph.Value) bool { return arg.Name() == flagName }) {
				takers = append(takers, body.Name())
			}
		}
		slices.Sort(takers)
		require.Equal(t, test.takers, strings.Join(takers, " "), name)
		require.Equal(t, [2]bool{test.stops, test.misses}, [2]bool{flag.Stops != nil, flag.Misses != nil}, name)
		if !test.stops {
			require.Empty(t, flag.Tensor, name)
			require.Equal(t, prototext.Format(graphtest.Parse(t, text)), prototext.Format(g.Meta), name)
		}
	}
}

func TestEachSignatureIsJudgedByItself(t *testing.T) {
	_, flag := add(t, `x = Placeholder() dtype=float32; a = looping(x); b = Neg(x); c = BatchFunction(x) f=&batched
		signature loops(x) a; signature plain(x) b; signature batches(x) c; func batched(a) c:result0:0; c = looping(a); end;`+looping)
	require.Equal(t, Flag{Tensor: flagName + ":0", Stops: []string{"loops"}, Misses: []string{"batches"}}, flag)
}

func TestALoopsRecordedShapesFollow(t *testing.T) {
	const scalar = "{list:{shape:{}}}"
	g, _ := add(t, serve+"y = While(x) T=[float32] cond=&cond body=&body output_shapes="+scalar+" _output_shapes="+scalar+";"+loopFunctions)
	for _, name := range []string{"output_shapes", "_output_shapes"} {
		shapes := g.Main().Node("y").Attr(name).GetList().GetShape()
		require.Len(t, shapes, 2)
		require.True(t, shapes[1].GetUnknownRank())
	}
}

// anyNodes writes a few nodes with any edges, which may name any functions.
func anyNodes(t *rapid.T) (text string) {
	ops := rapid.SampledFrom(strings.Fields("f g While For If ReduceDataset BatchFunction Enter Exit Merge LoopCond Identity"))
	inputs := rapid.SliceOfN(rapid.StringMatching(`\^?(a|n[0-3])(:output)?(:0|:9)?`), 0, 2)
	attrs := rapid.SliceOfN(rapid.StringMatching(`(f|cond|body)=&[fgh]|frame_name='[pq]'`), 0, 3)
	for i := range rapid.IntRange(0, 4).Draw(t, "nodes") {
		text += fmt.Sprintf("n%d = %s(%s) %s;", i, ops.Draw(t, "op"), strings.Join(inputs.Draw(t, "inputs"), ","), strings.Join(attrs.Draw(t, "attrs"), " "))
	}
	return text
}

func TestADamagedGraphGetsAFlagOrStaysAsItWas(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20151109"))
	rapid.Check(t, func(r *rapid.T) {
		text := "a = Placeholder(); signature s(a) n0 n1 n2 n3;" + anyNodes(r) + "func f(a) a;" + anyNodes(r) + "end; func g(a) n0:output:0;" + anyNodes(r) + "end"
		g := graph.New(graphtest.Parse(t, text))
		added := Add(g).Tensor
		g.Commit()
		if added == "" {
			require.Equal(r, prototext.Format(graphtest.Parse(t, text)), prototext.Format(g.Meta))
		} else {
			require.Equal(r, "PlaceholderWithDefault", g.Main().Node(added).Op())
		}
	})
}
