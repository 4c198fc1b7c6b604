package main

import (
	"fmt"
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/compose"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/ops"
)

// A form is one way to write a case's op in a graph.
type form int

const (
	customOp      form = iota
	customOpAlone      // with our threads off
	composition        // what the fallback runs, and conversion writes
	textbook
	textbookXLA
	negation
)

// program is a graph to run, with the names of its inputs and outputs.
type program struct {
	GraphDef       []byte
	Feeds, Fetches []string
}

// builder writes graphs with package ops, which knows the stock ops from the runtime.
type builder struct {
	rt    *capi.TensorFlow
	built int
}

func (b *builder) opDef(name string) *tfpb.OpDef {
	if op := catalog.Lookup(name); op != nil {
		return op.Def
	}
	return b.rt.OpDef(name)
}

func (b *builder) program(c benchCase, f form, inputs []tensor.Tensor) (program, error) {
	graph, err := b.graph(c, f, inputs)
	if err == nil && f == composition {
		graph, err = b.expand(graph.Nodes[0])
	}
	if err != nil {
		return program{}, err
	}
	def, feeds, fetches := graph.Standalone()
	if f == textbookXLA {
		fetches = compileWithXLA(graph, def, feeds)
	}
	data, err := proto.Marshal(def)
	return program{data, feeds, fetches}, err
}

func (b *builder) graph(c benchCase, f form, inputs []tensor.Tensor) (*compose.Graph, error) {
	apply := func(g *ops.Graph, in ...ops.Value) ops.Value {
		switch f {
		case negation:
			return g.Op("Neg", in[0])
		case textbook, textbookXLA:
			return c.textbook(g, in)
		}
		var args []any
		for _, input := range in {
			args = append(args, input)
		}
		for _, attr := range c.attrs {
			args = append(args, attr)
		}
		return g.Op(c.op, args...)
	}

	// Package ops builds only the compositions of ops, so each graph poses as one. Casting the
	// result gives it a declared type; the cast is then dropped.
	b.built++
	def := ops.Def{Name: fmt.Sprint("Bench", b.built), Outputs: []string{"result: complex64"}}
	for i, input := range inputs {
		def.Inputs = append(def.Inputs, fmt.Sprintf("input%d: %s", i, tensor.SpecName(input.Type)))
	}
	def.Compose = func(g *ops.Graph, in []ops.Value) []ops.Value {
		var result ops.Value
		if c.model == nil {
			result = apply(g, in...)
		} else {
			result = c.model(g, in, func(x ops.Value) ops.Value { return apply(g, x) })
		}
		return []ops.Value{result.Cast(ops.DataType(tfpb.DataType_DT_COMPLEX64))}
	}
	if err := ops.Register(def); err != nil {
		return nil, err
	}
	graph, err := catalog.Lookup(def.Name).Compose(nil, b.opDef)
	if err != nil {
		return nil, err
	}
	graph.Outputs, graph.Nodes = graph.Outputs[0].Node.Inputs, graph.Nodes[:len(graph.Nodes)-1]
	return graph, nil
}

// expand returns the composition of a custom node.
func (b *builder) expand(node *compose.Node) (*compose.Graph, error) {
	op, attrs := catalog.Lookup(node.Op), catalog.Attrs{}
	for _, attr := range op.Def.GetAttr() {
		attrs[attr.GetName()] = attr.GetDefaultValue()
	}
	maps.Copy(attrs, node.Attrs)
	return op.Compose(attrs, b.opDef)
}

// compileWithXLA moves the graph into a function, as tf.function(jit_compile=True) does.
func compileWithXLA(graph *compose.Graph, def *tfpb.GraphDef, feeds []string) (fetches []string) {
	const name = "compiled"
	body, result := graph.Emit(compose.Site{InFunction: true, Inputs: feeds}), graph.Outputs[0].Type
	signature := &tfpb.OpDef{Name: name, OutputArg: []*tfpb.OpDef_ArgDef{{Name: "result", Type: result}}}
	for i, feed := range feeds {
		signature.InputArg = append(signature.InputArg, &tfpb.OpDef_ArgDef{Name: feed, Type: graph.Inputs[i]})
	}
	def.Library.Function = []*tfpb.FunctionDef{{
		Signature: signature, NodeDef: body.Nodes, Ret: map[string]string{"result": body.Outputs[0]},
		Attr: map[string]*tfpb.AttrValue{"_XlaMustCompile": tfpb.BoolAttr(true)},
	}}
	def.Node = append(def.Node[:len(feeds)], &tfpb.NodeDef{
		Name: "call", Op: "PartitionedCall", Input: feeds,
		Attr: map[string]*tfpb.AttrValue{
			"f": tfpb.FuncAttr(name), "_XlaMustCompile": tfpb.BoolAttr(true),
			"Tin": tfpb.TypesAttr(graph.Inputs), "Tout": tfpb.TypesAttr([]tfpb.DataType{result}),
		},
	})
	return []string{"call"}
}
