// Package rewrite replaces the custom ops of a graph with their compositions.
package rewrite

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/compose"
	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// rewriter works on one meta graph.
type rewriter struct {
	forms map[string]Form
	stock catalog.Stock
	// graphs holds each composition, by op and attributes.
	graphs map[string]*compose.Graph
	// functions holds the names that are taken, and added the functions of the compositions' loops.
	functions map[string]*tfpb.FunctionDef
	added     []*tfpb.FunctionDef
	// scopes holds the prefix of each composition's functions, which its nodes share.
	scopes map[*compose.Graph]string
}

// MetaGraph replaces, in place, every node of the given forms, and updates the op list.
func MetaGraph(ctx context.Context, meta *tfpb.MetaGraphDef, forms map[string]Form, stock catalog.Stock) error {
	graph := meta.GetGraphDef()
	if len(forms) == 0 {
		return nil
	}
	r := &rewriter{
		forms: forms, stock: stock, functions: modelfile.Functions(graph),
		graphs: map[string]*compose.Graph{}, scopes: map[*compose.Graph]string{},
	}
	var err error
	if graph.Node, err = r.body(ctx, graph.GetNode(), nil); err != nil {
		return err
	}
	for _, function := range graph.GetLibrary().GetFunction() {
		if function.NodeDef, err = r.body(ctx, function.GetNodeDef(), function); err != nil {
			return fmt.Errorf("in function %s: %w", function.GetSignature().GetName(), err)
		}
	}
	if graph.Library == nil && r.added != nil {
		graph.Library = &tfpb.FunctionDefLibrary{}
	}
	if r.added != nil {
		graph.Library.Function = append(r.added, graph.GetLibrary().GetFunction()...)
	}
	r.updateOpList(meta)
	return nil
}

// body rewrites the nodes of the main graph, or of a function.
func (r *rewriter) body(ctx context.Context, nodes []*tfpb.NodeDef, function *tfpb.FunctionDef) ([]*tfpb.NodeDef, error) {
	b := &body{inFunction: function != nil, names: make(map[string]bool, len(nodes))}
	// replaced holds the former outputs of each node that is replaced.
	replaced := map[string][]*tfpb.OpDef_ArgDef{}
	for _, node := range nodes {
		b.names[node.GetName()] = true
		b.hasFrames = b.hasFrames || node.GetOp() == "Enter" || node.GetOp() == "RefEnter"
	}
	var out []*tfpb.NodeDef
	for _, node := range nodes {
		if form, ours := r.forms[node.GetOp()]; ours {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			before, err := r.replace(b, node, form)
			if err != nil {
				return nil, fmt.Errorf("node %s (%s): %w", node.GetName(), node.GetOp(), err)
			}
			out, replaced[node.GetName()] = append(out, before...), form.Def.GetOutputArg()
			if recorded := form.recorded.GetOutputArg(); len(recorded) > 0 {
				replaced[node.GetName()] = recorded
			}
		}
		out = append(out, node)
	}
	if function != nil && len(replaced) > 0 {
		for _, node := range out {
			for i, input := range node.GetInput() {
				node.Input[i] = renameOutput(input, replaced)
			}
		}
		for name, result := range function.GetRet() {
			function.Ret[name] = renameOutput(result, replaced)
		}
	}
	return out, nil
}

// renameOutput follows a replacement in a function, where a tensor is named by
// its op's output: "gelu:activations:0" becomes the identity's "gelu:output:0".
func renameOutput(tensor string, replaced map[string][]*tfpb.OpDef_ArgDef) string {
	node, port, _ := strings.Cut(tensor, ":")
	arg, _, _ := strings.Cut(port, ":")
	if i := slices.IndexFunc(replaced[node], func(def *tfpb.OpDef_ArgDef) bool { return def.GetName() == arg }); i >= 0 {
		return fmt.Sprint(node, ":output:", i)
	}
	return tensor
}

// composition returns a node's composition, and the prefix of its functions.
func (r *rewriter) composition(node *tfpb.NodeDef, form Form) (*compose.Graph, string, error) {
	attrs, err := form.Attrs(node)
	if err != nil {
		return nil, "", err
	}
	key := node.GetOp() + " " + form.Key(attrs)
	if graph := r.graphs[key]; graph != nil {
		return graph, r.scopes[graph], nil
	}
	graph, err := form.Compose(attrs, r.stock)
	if err != nil {
		return nil, "", err
	}
	for n := len(r.graphs); ; n++ {
		scope := fmt.Sprint("opbridge_", n, "_")
		functions := graph.Emit(compose.Site{FunctionScope: scope, Inputs: make([]string, len(graph.Inputs))}).Functions
		if !slices.ContainsFunc(functions, func(f *tfpb.FunctionDef) bool { return r.functions[f.GetSignature().GetName()] != nil }) {
			for _, function := range functions {
				r.functions[function.GetSignature().GetName()] = function
			}
			r.graphs[key], r.scopes[graph], r.added = graph, scope, append(r.added, functions...)
			return graph, scope, nil
		}
	}
}

// updateOpList drops the ops that are gone, and adds the stock ops that came.
func (r *rewriter) updateOpList(meta *tfpb.MetaGraphDef) {
	list := meta.GetMetaInfoDef().GetStrippedOpList()
	if list == nil {
		return
	}
	unlisted := modelfile.Ops(meta.GetGraphDef())
	list.Op = slices.DeleteFunc(list.Op, func(def *tfpb.OpDef) bool {
		delete(unlisted, def.GetName())
		_, gone := r.forms[def.GetName()]
		return gone
	})
	for name := range maps.Keys(unlisted) {
		if def := r.stock(name); def != nil {
			list.Op = append(list.Op, def)
		}
	}
	slices.SortStableFunc(list.Op, func(a, b *tfpb.OpDef) int { return strings.Compare(a.GetName(), b.GetName()) })
}
