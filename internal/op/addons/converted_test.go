package addons_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/addons"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/isatest"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// convertedCases is how many of a test's cases also run converted, once in the main graph and once inside a function.
// They are few, because each run needs a new session, and the fallback already checks the same composition.
func convertedCases() int {
	if testing.Short() {
		return 1
	}
	return 3
}

var (
	// conversions counts those cases by test, op and outcome.
	conversions = map[[3]string]int{}
	// converted holds the ops whose converted graph has given a result that is not empty.
	converted = map[string]bool{}
)

// alsoConverted runs the call in converted graphs, and passes what they give to check. It does nothing once the test has
// converted enough cases of this op with this outcome, which is a result or a refusal.
func (c call) alsoConverted(t rapid.TB, outcome string, check func(way string, got []tensor.Tensor, err error)) {
	t.Helper()
	name := addons.Family.Prefix + c.op
	key := [3]string{t.Name(), name, outcome}
	if catalog.Lookup(name).Compose == nil || isatest.NativeOnly() || conversions[key] == convertedCases() {
		return
	}
	empty := false
	for _, way := range []string{"converted", "converted in a function"} {
		def, feeds, fetches := c.graph(addons.Family.Prefix)
		if way != "converted" {
			moveIntoFunction(def)
		}
		got, err := runConverted(t, def, feeds, fetches, c.inputs)
		check(way, got, err)
		empty = err == nil && got[0].Len() == 0
		converted[name] = converted[name] || err == nil && !empty
	}
	if !empty {
		conversions[key]++
	}
}

// moveIntoFunction puts a call in the place of a graph's last node.
func moveIntoFunction(def *tfpb.GraphDef) {
	node := def.GetNode()[len(def.GetNode())-1]
	op := rt.OpDef(node.GetOp())
	attrs := opdef.Complete(op, node.GetAttr())
	function := &tfpb.FunctionDef{Signature: &tfpb.OpDef{Name: "function"}, NodeDef: []*tfpb.NodeDef{node}, Ret: map[string]string{}}
	for _, arg := range op.GetInputArg() {
		function.Signature.InputArg = append(function.Signature.InputArg, &tfpb.OpDef_ArgDef{Name: arg.GetName(), Type: opdef.ArgType(arg, attrs)})
	}
	for _, arg := range op.GetOutputArg() {
		function.Signature.OutputArg = append(function.Signature.OutputArg, &tfpb.OpDef_ArgDef{Name: arg.GetName(), Type: opdef.ArgType(arg, attrs)})
		function.Ret[arg.GetName()] = fmt.Sprint(node.GetName(), ":", arg.GetName(), ":0")
	}
	def.Library = &tfpb.FunctionDefLibrary{Function: []*tfpb.FunctionDef{function}}
	def.Node[len(def.Node)-1] = &tfpb.NodeDef{Name: node.GetName(), Op: "PartitionedCall", Input: slices.Clone(node.GetInput()), Attr: opdef.Attrs{
		"f":    tfpb.FuncAttr("function"),
		"Tin":  tfpb.TypesAttr(opdef.Types(attrs, op.GetInputArg()...)),
		"Tout": tfpb.TypesAttr(opdef.Types(attrs, op.GetOutputArg()...)),
	}}
}

func runConverted(t rapid.TB, def *tfpb.GraphDef, feeds, fetches []string, inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	feeds = slices.Clone(feeds)
	g := graph.New(&tfpb.MetaGraphDef{GraphDef: def})
	planned, err := provide.PlanConversion(context.Background(), &plan.Model{Needs: needs.OfAll(g)})
	require.NoError(t, err)
	if _, err := planned.Passes.Run(context.Background(), g); err != nil {
		return nil, err
	}
	for op := range g.Ops() {
		require.NotContains(t, op, ">")
	}
	session, err := rt.NewSession(def, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	step, err := session.Step(feeds, fetches)
	require.NoError(t, err)
	return step.Run(inputs)
}

// requireSameWords holds a converted op's error to a kernel's, apart from the brackets that an assertion prints.
func requireSameWords(t rapid.TB, way string, err error, want string) {
	t.Helper()
	require.Error(t, err, way)
	bare := strings.NewReplacer("[", "", "]", "", ",", "", " ", "").Replace
	require.Contains(t, bare(err.Error()), bare(want), way)
}

// unconverted names the ops that the tests have failed to put through conversion.
func unconverted() (names []string) {
	for _, op := range addons.Family.Ops() {
		if op.Compose != nil && !converted[op.Name()] {
			names = append(names, op.Name())
		}
	}
	return names
}
