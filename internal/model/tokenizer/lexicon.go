package tokenizer

import (
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// lexicons adds nodes to the model's init op that copy each vocabulary table, once it is filled, into a lexicon in a variable.
// That way TensorFlow reads the vocabulary, whether it is in a file or in the graph.
type lexicons struct {
	init *graph.Node
	// filling holds the init op's original control inputs, which fill the tables.
	filling []*graph.Node
	// variables maps a table's handle to the name of its lexicon's variable.
	variables map[*graph.Value]string
}

func newLexicons(init *graph.Node) *lexicons {
	return &lexicons{init, init.Controls(), map[*graph.Value]string{}}
}

var bytes = tfpb.TypeAttr(tfpb.DataType_DT_UINT8)

// read returns a table's lexicon, as a new value of a body.
func (l *lexicons) read(body *graph.Body, table *graph.Value) *graph.Value {
	if l.variables[table] == "" {
		l.variables[table] = l.init.Body().FreshName("opbridge/lexicon")
		l.fill(table)
	}
	return add(body, "ReadVariableOp", opdef.Attrs{"dtype": bytes}, l.handle(body, table)).Output(0)
}

// handle adds a handle of a table's lexicon to a body. A session finds a variable by name, so a function needs no new argument.
func (l *lexicons) handle(body *graph.Body, table *graph.Value) *graph.Value {
	anyLength := &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: -1}}}
	return body.Add(graph.Spec{Name: l.variables[table], Op: "VarHandleOp", Device: host, Attrs: opdef.Attrs{
		"dtype": bytes, "shape": {Value: &tfpb.AttrValue_Shape{Shape: anyLength}}, "shared_name": tfpb.StringAttr(l.variables[table]),
	}}).Output(0)
}

func (l *lexicons) fill(table *graph.Value) {
	main := l.init.Body()
	types := opdef.Attrs{"Tkeys": tfpb.TypeAttr(tfpb.DataType_DT_STRING), "Tvalues": tfpb.TypeAttr(tfpb.DataType_DT_INT64)}
	contents := add(main, "LookupTableExportV2", types, table)
	contents.After(l.filling...)

	sample := add(main, text.SampleCharactersOp, nil).Output(0)
	without := func(pattern string) *graph.Value {
		attrs := opdef.Attrs{"pattern": tfpb.StringAttr(pattern), "rewrite": tfpb.StringAttr(""), "replace_global": tfpb.BoolAttr(true)}
		return add(main, "StaticRegexReplace", attrs, sample).Output(0)
	}
	lexicon := add(main, text.MakeLexiconOp, nil, contents.Output(0), contents.Output(1), without(text.Marks), without(text.Controls))
	l.init.After(add(main, "AssignVariableOp", opdef.Attrs{"dtype": bytes}, l.handle(main, table), lexicon.Output(0)))
}

const host = "/device:CPU:0"

func add(body *graph.Body, op string, attrs opdef.Attrs, inputs ...*graph.Value) *graph.Node {
	return body.Add(graph.Spec{Op: op, Attrs: attrs, Inputs: inputs})
}
