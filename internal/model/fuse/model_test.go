package fuse

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// model translates nested expressions into graphtest's text. The expressions use Go's syntax, as in
//
//	x := input(-1, 4); w := weight(4); y := shaped(Mul(Sum(x, ints(0), "keep_dims=true ^w"), 0.5), 1, 4)
//
// The shapes of an input and of a variable are only recorded. Those of a weight, and of checked(-1, 4), are proved.
// A string holds attributes, control edges or a device. One that stands alone is a statement for graphtest.
type model struct {
	text  strings.Builder
	nodes int
	// weights holds the shape of each weight, by the name of its handle.
	weights map[string][]int64
}

func parse(t *testing.T, source string) *graph.Graph {
	function, err := parser.ParseExpr("func() {" + source + "}")
	require.NoError(t, err)
	m := model{weights: map[string][]int64{}}
	m.text.WriteString("signature serving_default() y;")
	for _, statement := range function.(*ast.FuncLit).Body.List {
		if assignment, ok := statement.(*ast.AssignStmt); ok {
			m.node(types.ExprString(assignment.Lhs[0]), assignment.Rhs[0], "")
		} else {
			m.text.WriteString(strings.Trim(statement.(*ast.ExprStmt).X.(*ast.BasicLit).Value, "\"`") + ";")
		}
	}
	g := graph.New(graphtest.Parse(t, m.text.String()))
	for handle, shape := range m.weights {
		g.ProveVariable(g.Main().Node(handle), shape)
	}
	return g
}

func each(format string, args []ast.Expr) (text string) {
	for _, arg := range args {
		text += fmt.Sprintf(format, types.ExprString(arg))
	}
	return text
}

func shapeAttr(sizes []ast.Expr) string {
	return " _output_shapes={list{shape{" + each("dim{size:%s}", sizes) + "}}}"
}

// node adds the node for an expression, and returns its name.
func (m *model) node(name string, e ast.Expr, rest string) string {
	if name == "" {
		m.nodes++
		name = fmt.Sprint("n", m.nodes)
	}
	call, isCall := e.(*ast.CallExpr)
	op, inputs, controls := "Const", []string{}, []string{}
	switch text := types.ExprString(e); {
	case text == "true":
		rest += " value={tensor{dtype:DT_BOOL,bool_val:true}}"
	case !isCall && token.IsIdentifier(text):
		return text
	case !isCall:
		rest += " value={tensor{dtype:DT_FLOAT,float_val:" + text + "}}"
	case strings.HasPrefix(text, "ints("):
		rest += fmt.Sprintf(" value={tensor{dtype:DT_INT32,tensor_shape{dim{size:%d}}%s}}", len(call.Args), each(",int_val:%s", call.Args))
	case strings.HasPrefix(text, "input("):
		op, rest = "Placeholder", shapeAttr(call.Args)
	case strings.HasPrefix(text, "int("):
		rest += fmt.Sprintf(" value={tensor{dtype:DT_INT32%s}}", each(",int_val:%s", call.Args))
	case strings.HasPrefix(text, "checked("):
		fmt.Fprintf(&m.text, "%s/input = Placeholder();", name)
		op, inputs, rest = "EnsureShape", []string{name + "/input"}, " T=float32 shape={shape{"+each("dim{size:%s}", call.Args)+"}}"+shapeAttr(call.Args)
	case strings.HasPrefix(text, "variable("):
		op, rest = "ReadVariableOp", shapeAttr(call.Args)
	case strings.HasPrefix(text, "weight("):
		fmt.Fprintf(&m.text, "%s/input = VarHandleOp();", name)
		op, inputs, rest = "ReadVariableOp", []string{name + "/input"}, shapeAttr(call.Args)
		m.weights[inputs[0]] = []int64{}
		for _, arg := range call.Args {
			size, _ := strconv.ParseInt(types.ExprString(arg), 10, 64)
			m.weights[inputs[0]] = append(m.weights[inputs[0]], size)
		}
	case strings.HasPrefix(text, "shaped("):
		return m.node(name, call.Args[0], shapeAttr(call.Args[1:]))
	default:
		op, rest = types.ExprString(call.Fun), " T=float32"+rest
		for _, arg := range call.Args {
			if literal, ok := arg.(*ast.BasicLit); !ok || literal.Kind != token.STRING {
				inputs = append(inputs, m.node("", arg, ""))
			} else if words := strings.Trim(literal.Value, `"`); strings.HasPrefix(words, "^") {
				controls = append(controls, words)
			} else {
				rest += " " + words
			}
		}
	}
	fmt.Fprintf(&m.text, "%s = %s(%s)%s;", name, op, strings.Join(append(inputs, controls...), ","), rest)
	return name
}

// show writes a tensor of the main body as an expression. It shows attributes only for
// fused ops, and only if they are not the default.
func show(t *testing.T, g *graph.Graph, name string) string {
	node := g.Main().Node(name)
	require.NotNil(t, node, "%s is gone", name)
	var controls []string
	for _, before := range node.Controls() {
		require.True(t, before.Exists(), "%s is gone", before.Name())
		controls = append(controls, "^"+before.Name())
	}
	if node.Op() == "Const" {
		value, err := tensor.FromProto(node.Attrs()["value"].GetTensor())
		require.NoError(t, err)
		if value.Type == tfpb.DataType_DT_FLOAT {
			return fmt.Sprint(float32(value.Float(0))) + strings.Join(controls, "")
		}
		return "const"
	}
	if len(node.Inputs()) == 0 || node.Input(0).Node().Name() == node.Name()+"/input" {
		return node.Name()
	}
	if node.Op() == "StatelessIf" {
		return "if " + showTest(node.Input(0).Node()) + ": " + g.Function(node.Attr("then_branch").GetFunc().GetName()).Results()[0].Node().Op()
	}
	var parts []string
	for _, input := range node.Inputs() {
		parts = append(parts, show(t, g, input.Name()))
	}
	op, isFused := strings.CutPrefix(node.Op(), fused.Family.Prefix)
	for _, attr := range slices.Sorted(maps.Keys(node.Attrs())) {
		value := strings.Trim(opdef.Format(node.Attrs()[attr]), `'"`)
		if isFused && attr+"="+value != "centre=true" && !slices.Contains([]string{"T", "Tmask", "_output_shapes"}, attr) && (strings.HasPrefix(attr, "broadcast_") || attr == "centre" || !slices.Contains([]string{"none", "BTNH", "false"}, value)) {
			parts = append(parts, attr+"="+value)
		}
	}
	return op + "(" + strings.Join(append(parts, controls...), ", ") + ")" + node.Device()
}

// showTest writes the condition of a guard.
func showTest(test *graph.Node) string {
	found := test.Input(0).Node()
	if test.Op() == "LogicalAnd" {
		return showTest(found) + ", " + showTest(test.Input(1).Node())
	}
	number := func(v *graph.Value) int64 {
		values, _ := graph.Numbers(v.ProvedInts())
		return values[0]
	}
	what := found.Name()
	switch from := found.Input(0).Node(); {
	case found.Op() == "Rank":
		what = "rank " + from.Name()
	case from.Op() == "ConcatV2":
		what = fmt.Sprintf("size %d of %s", number(found.Input(1)), from.Input(1).Node().Input(0).Name())
	case from.Op() == "Pack":
		what = fmt.Sprintf("%s[%d]", from.Name(), number(found.Input(1)))
	}
	return fmt.Sprint(what, " = ", number(test.Input(1)))
}

// A change is a test case: a model, and what its tensor y becomes. If y is left alone, want is stays or because(reason).
type change struct{ model, want string }

const stays = "stays"

func because(reason error) string { return stays + ": " + reason.Error() }

func check(t *testing.T, start string, changes map[string]change, passes ...func(*Run) error) {
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			r := &Run{Context: t.Context(), Graph: parse(t, start+";"+c.model)}
			before := show(t, r.Graph, "y")
			faults := r.Graph.Verify()
			for _, pass := range passes {
				require.NoError(t, pass(r))
				require.Empty(t, r.Graph.Verify().Since(faults))
			}
			r.Graph = graph.New(r.Graph.Meta) // as it would be saved
			got := show(t, r.Graph, "y")
			if got == before {
				got = stays
				for _, unfused := range r.Unfused {
					got += ": " + unfused.Reason
				}
			}
			require.Equal(t, c.want, got)
			for _, node := range r.Graph.Main().Nodes() {
				show(t, r.Graph, node.Name()) // fails if the node reads one that was removed
			}
		})
	}
}
