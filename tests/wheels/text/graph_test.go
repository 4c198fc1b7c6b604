package text

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// side says whose text ops a graph uses.
type side string

const (
	vendor side = "vendor"
	ours   side = "ours"
)

// attrs holds a node's attributes: bool, int, float32, string, tfpb.DataType or *tfpb.AttrValue.
type attrs map[string]any

// graph is a small graph, written in the vendor's terms and built for one side.
// Its methods take and return the names of tensors.
type graph struct {
	t      testingT
	rt     *capi.TensorFlow
	side   side
	def    *tfpb.GraphDef
	feeds  []string
	inputs []tensor.Tensor
	// setUp holds the nodes to run once, before the first step.
	setUp []string
}

// builder adds nodes to a graph, and returns the tensors to fetch. It is called
// for each side, so it must draw nothing at random.
type builder func(g *graph) []string

// oneNode is the graph of one op, with every input fed.
func oneNode(op string, a attrs, inputs ...tensor.Tensor) builder {
	return func(g *graph) []string {
		var names []string
		for _, input := range inputs {
			names = append(names, g.feed(input))
		}
		return g.op(op, a, names...)
	}
}

// feed adds an input of unknown shape, with the value that it has unless a run gives another.
func (g *graph) feed(value tensor.Tensor) string {
	name := g.op("Placeholder", attrs{"dtype": value.Type})[0]
	g.feeds, g.inputs = append(g.feeds, name), append(g.inputs, value)
	return name
}

func (g *graph) constant(value tensor.Tensor) string {
	content := &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: value.Proto()}}
	return g.op("Const", attrs{"dtype": value.Type, "value": content})[0]
}

// table adds a filled lookup table of a kind, such as HashTableV2 or MutableHashTableV2.
func (g *graph) table(kind string, keys, values tensor.Tensor) string {
	handle := g.op(kind, attrs{"key_dtype": keys.Type, "value_dtype": values.Type})[0]
	g.op("LookupTableImportV2", attrs{"Tin": keys.Type, "Tout": values.Type}, handle, g.constant(keys), g.constant(values))
	g.setUp = append(g.setUp, g.last())
	return handle
}

// last returns the latest node, as a control input.
func (g *graph) last() string { return "^" + g.def.Node[len(g.def.Node)-1].GetName() }

// op adds a stock op or a text op, and returns its outputs. On our side, an op
// that has no kernel is replaced by its composition.
func (g *graph) op(op string, a attrs, inputs ...string) []string {
	g.t.Helper()
	def := g.definition(op)
	require.NotNil(g.t, def, op)
	node := &tfpb.NodeDef{Name: fmt.Sprint("n", len(g.def.Node)), Op: op, Input: inputs, Attr: a.values(def)}
	if our := catalog.Lookup(op); g.side == ours && our != nil && our.NewKernel == nil {
		composition, err := our.Compose(node.Attr, g.definition)
		require.NoError(g.t, err)
		emitted := composition.Emit(compose.Site{Scope: node.Name + "/", FunctionScope: node.Name + "_", Inputs: inputs})
		g.def.Node, g.def.Library.Function = append(g.def.Node, emitted.Nodes...), append(g.def.Library.Function, emitted.Functions...)
		return emitted.Outputs
	}
	g.def.Node = append(g.def.Node, node)
	var outputs []string
	for _, arg := range def.GetOutputArg() {
		count := int64(1)
		if arg.GetNumberAttr() != "" {
			count = node.Attr[arg.GetNumberAttr()].GetI()
		}
		for range count {
			outputs = append(outputs, fmt.Sprint(node.Name, ":", len(outputs)))
		}
	}
	return outputs
}

// definition returns the runtime's definition of an op, or else that of one that only our compositions use.
func (g *graph) definition(op string) *tfpb.OpDef {
	if def := g.rt.OpDef(op); def != nil {
		return def
	}
	if our := catalog.Lookup(op); our != nil {
		return our.Def
	}
	return nil
}

// values returns the attributes, and a definition's defaults for the rest.
func (a attrs) values(def *tfpb.OpDef) catalog.Attrs {
	values := catalog.Attrs{}
	for _, attr := range def.GetAttr() {
		if attr.GetDefaultValue() != nil {
			values[attr.GetName()] = attr.GetDefaultValue()
		}
	}
	for name, value := range a {
		switch value := value.(type) {
		case bool:
			values[name] = tfpb.BoolAttr(value)
		case int:
			values[name] = tfpb.IntAttr(int64(value))
		case float32:
			values[name] = tfpb.FloatAttr(value)
		case string:
			values[name] = tfpb.StringAttr(value)
		case tfpb.DataType:
			values[name] = tfpb.TypeAttr(value)
		default:
			values[name] = value.(*tfpb.AttrValue)
		}
	}
	return values
}

// session runs a graph, any number of times and concurrently.
type session struct {
	*capi.Session
	step   *capi.Step
	inputs []tensor.Tensor
}

// start builds a graph for a side, and fills its tables. The caller closes the session.
func start(t testingT, s side, build builder) (*session, error) {
	t.Helper()
	g := &graph{t: t, rt: runtimeWithBoth(t), side: s}
	g.def = &tfpb.GraphDef{Versions: &tfpb.VersionDef{Producer: 987}, Library: &tfpb.FunctionDefLibrary{}}
	fetches := build(g)
	ready := g.constant(scalar(true))
	g.def.Node[len(g.def.Node)-1].Input = g.setUp
	if s == ours {
		g.useOurKernels()
	}
	inner, err := g.rt.NewSession(g.def, &tfpb.ConfigProto{}, &tfpb.RunOptions{})
	if err != nil {
		return nil, err
	}
	if len(g.setUp) > 0 {
		setUp, err := inner.Step(nil, []string{ready})
		require.NoError(t, err)
		_, err = setUp.Run(nil)
		require.NoError(t, err)
	}
	step, err := inner.Step(g.feeds, fetches)
	require.NoError(t, err)
	return &session{inner, step, g.inputs}, nil
}

func (g *graph) useOurKernels() {
	nodes := slices.Clone(g.def.Node)
	for _, function := range g.def.Library.Function {
		nodes = append(nodes, function.GetNodeDef()...)
	}
	for _, node := range nodes {
		if catalog.Lookup(node.Op) != nil {
			node.Op = ourName(node.Op)
		}
	}
}

// run takes a value for each feed, or none to use those that the graph was built with.
func (s *session) run(inputs ...tensor.Tensor) ([]tensor.Tensor, error) {
	if inputs == nil {
		inputs = s.inputs
	}
	return s.step.Run(inputs)
}

// run builds a graph for a side, and runs it once.
func run(t testingT, s side, build builder) ([]tensor.Tensor, error) {
	t.Helper()
	session, err := start(t, s, build)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.run()
}
