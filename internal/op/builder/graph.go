package builder

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Graph builds one composition. It is valid only inside a Compose function.
//
// Its methods return no errors. Misuse, like a panic, ends Compose and becomes
// the error of the session or conversion that asked for the op.
type Graph struct {
	attrs catalog.Attrs
	stock catalog.Stock
	// scope is where new nodes go: the composition, or part of a loop.
	scope *scope
	nodes int
}

type scope struct {
	graph *Graph
	body  compose.Graph
	// loop is the loop that this is the condition or body of, or nil.
	loop *loop
	// check is the last assertion or effect, which all later nodes wait for.
	check *compose.Node
}

// refusal carries the message of Graph.Refuse up to build.
type refusal string

func build(def *tfpb.OpDef, fn func(*Graph, []Value) []Value, attrs catalog.Attrs, stock catalog.Stock,
) (graph *compose.Graph, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = errors.New(string(cause))
		default:
			err = bug.Errorf("the composition of %s is faulty: %v", def.GetName(), cause)
		}
	}()
	g := &Graph{attrs: attrs, stock: stock}
	inputs, outputs := opdef.Types(attrs, def.GetInputArg()...), opdef.Types(attrs, def.GetOutputArg()...)
	top := g.enter(nil, inputs, outputs, func(in []Value) []Value { return fn(g, in) })
	return &top.body, nil
}

// enter builds a scope with the given signature.
func (g *Graph) enter(in *loop, inputs, outputs []tfpb.DataType, fn func([]Value) []Value) *scope {
	outer, s := g.scope, &scope{graph: g, loop: in, body: compose.Graph{Inputs: slices.Clone(inputs)}}
	g.scope = s
	args := make([]Value, len(inputs))
	for i, t := range inputs {
		args[i] = Value{scope: s, ref: compose.Ref{Index: i, Type: t}}
	}
	results := fn(args)
	if got := typesOf(results); !slices.Equal(got, outputs) {
		panic(fmt.Sprintf("it returns %v where %v is needed", got, outputs))
	}
	for _, result := range results {
		// Each result must depend on the last check, or it could be fetched without that check running.
		result = s.reach(result)
		if result.checked != s.check || result.ref.Node == nil {
			result = result.Op("Identity")
		}
		s.body.Outputs = append(s.body.Outputs, result.ref)
	}
	g.scope = outer
	return s
}

func typesOf(values []Value) []tfpb.DataType {
	types := make([]tfpb.DataType, len(values))
	for i, v := range values {
		types[i] = v.ref.Type
	}
	return types
}

// add puts a node in the current scope, and makes it wait for the last check, unless one of its inputs already does.
func (g *Graph) add(op string, inputs []Value, attrs catalog.Attrs) *compose.Node {
	g.nodes++
	node := &compose.Node{Name: op + "_" + strconv.Itoa(g.nodes), Op: op, Attrs: attrs}
	if op != "Const" {
		node.After = g.scope.check
	}
	for _, input := range inputs {
		input = g.scope.reach(input)
		node.Inputs = append(node.Inputs, input.ref)
		if input.checked == g.scope.check {
			node.After = nil
		}
	}
	g.scope.body.Nodes = append(g.scope.body.Nodes, node)
	return node
}

// Bool returns the value of one of the op's bool attributes.
func (g *Graph) Bool(attr string) bool { return attrOf[*tfpb.AttrValue_B](g, attr).B }

// Int returns the value of one of the op's int attributes.
func (g *Graph) Int(attr string) int64 { return attrOf[*tfpb.AttrValue_I](g, attr).I }

// Float returns the value of one of the op's float attributes.
func (g *Graph) Float(attr string) float64 { return float64(attrOf[*tfpb.AttrValue_F](g, attr).F) }

// Text returns the value of one of the op's string attributes.
func (g *Graph) Text(attr string) string { return string(attrOf[*tfpb.AttrValue_S](g, attr).S) }

// Type returns the value of one of the op's type attributes.
func (g *Graph) Type(attr string) DataType {
	return DataType(attrOf[*tfpb.AttrValue_Type](g, attr).Type)
}

// Ints returns the value of one of the op's list(int) attributes.
func (g *Graph) Ints(attr string) []int64 { return slices.Clone(g.list(attr).GetI()) }

// Floats returns the value of one of the op's list(float) attributes.
func (g *Graph) Floats(attr string) []float64 { return convert[float64](g.list(attr).GetF()) }

// Bools returns the value of one of the op's list(bool) attributes.
func (g *Graph) Bools(attr string) []bool { return slices.Clone(g.list(attr).GetB()) }

// Types returns the value of one of the op's list(type) attributes.
func (g *Graph) Types(attr string) []DataType { return convert[DataType](g.list(attr).GetType()) }

// Texts returns the value of one of the op's list(string) attributes.
func (g *Graph) Texts(attr string) (texts []string) {
	for _, text := range g.list(attr).GetS() {
		texts = append(texts, string(text))
	}
	return texts
}

func (g *Graph) list(attr string) *tfpb.AttrValue_ListValue {
	return attrOf[*tfpb.AttrValue_List](g, attr).List
}

// Pass returns one of the op's own attributes, to give to another op that has it too.
func (g *Graph) Pass(attr string) Attr { return Attr{attr, g.attrs[attr]} }

func attrOf[Kind any](g *Graph, name string) Kind {
	value, ok := g.attrs[name].GetValue().(Kind)
	if !ok {
		panic(fmt.Sprintf("the op has no attribute %q of that kind", name))
	}
	return value
}

// KeepOnHost asks that the node of a value is placed on the CPU, unless the model places the op itself.
func (v Value) KeepOnHost() Value {
	v.ref.Node.Device = "/device:CPU:0"
	return v
}

// Refuse rejects the attribute values. It does not return.
func (*Graph) Refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

// Require makes the op fail with InvalidArgument unless a scalar bool is true.
// Whatever is built afterwards runs only once the check has passed.
//
// In the message, each %d stands for a scalar and each %v for a vector. XLA
// drops the check, as it does every assertion.
func (g *Graph) Require(condition Value, message string, values ...Value) {
	g.check(condition, message, values)
}

var verb = regexp.MustCompile(`%[dv]`)

func (g *Graph) check(condition Value, message string, values []Value) *compose.Check {
	check := &compose.Check{Texts: verb.Split(message, -1)}
	for _, found := range verb.FindAllString(message, -1) {
		check.Bracketed = append(check.Bracketed, found == "%v")
	}
	if len(values) != len(check.Bracketed) {
		panic(fmt.Sprintf("%d values do not fit the message %q", len(values), message))
	}
	var parts []any
	for i := range check.Texts {
		if label := check.Label(i); label != "" {
			parts = append(parts, label)
		}
		if i < len(values) {
			parts = append(parts, values[i])
		}
	}
	g.Do("Assert", condition, parts, With("summarize", tensor.MaxRank))
	g.scope.check.Check = check
	return check
}
