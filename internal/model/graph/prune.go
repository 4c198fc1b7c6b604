package graph

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// IsNamed reports whether a signature, a collection, the saver or the object graph names it.
func (n *Node) IsNamed() bool {
	return slices.ContainsFunc(n.mentions(), func(m mention) bool { return m.Kind != Colocated })
}

// Discard removes nodes of the main body, with the entries of collections that name them and
// the requests to share their devices. Whatever reads them or waits for them must be among them.
func (g *Graph) Discard(nodes ...*Node) {
	gone, wasNamed := map[string]bool{}, false
	var colocated []*Node
	for _, n := range nodes {
		gone[n.Name()], wasNamed = true, wasNamed || n.IsNamed()
		for _, m := range n.mentions() {
			if m.Kind == Colocated {
				colocated = append(colocated, m.Node)
			}
		}
	}
	isGone := func(text string) bool {
		name, _ := parseInput(text)
		return gone[name]
	}
	for _, n := range nodes {
		n.Remove()
	}
	for _, n := range colocated {
		names := slices.DeleteFunc(slices.Clone(n.Attr(colocationAttr).GetList().GetS()), func(name []byte) bool {
			return gone[strings.TrimPrefix(string(name), colocationPrefix)]
		})
		n.SetAttr(colocationAttr, nil)
		if len(names) > 0 {
			n.SetAttr(colocationAttr, tfpb.ListAttr(&tfpb.AttrValue_ListValue{S: names}))
		}
	}
	if wasNamed {
		maps.DeleteFunc(g.Meta.GetCollectionDef(), func(_ string, c *tfpb.CollectionDef) bool { return forget(c, isGone) })
	}
	g.Commit()
}

// forget drops the entries of a collection that name a removed node, and reports whether that emptied the collection.
func forget(c *tfpb.CollectionDef, isGone func(string) bool) (emptied bool) {
	holdsGone := func(record []byte) bool { return slices.ContainsFunc(appendStrings(nil, record, maxNesting), isGone) }
	switch kind := c.GetKind().(type) {
	case *tfpb.CollectionDef_NodeList_:
		return deleteEntries(&kind.NodeList.Value, isGone)
	case *tfpb.CollectionDef_BytesList_:
		return deleteEntries(&kind.BytesList.Value, holdsGone)
	case *tfpb.CollectionDef_AnyList_:
		return deleteEntries(&kind.AnyList.Value, func(record *anypb.Any) bool { return holdsGone(record.GetValue()) })
	}
	return false
}

func deleteEntries[T any](entries *[]T, isGone func(T) bool) (emptied bool) {
	had := len(*entries)
	*entries = slices.DeleteFunc(*entries, isGone)
	return had > 0 && len(*entries) == 0
}

// Prune removes the nodes of the main body that no named node needs. Without an object
// graph, it also removes the functions that no session can run, which renumbers the bodies.
func (g *Graph) Prune() {
	g.Commit()
	main := g.Main()
	needed := main.Upstream(slices.DeleteFunc(main.Nodes(), func(n *Node) bool { return !n.IsNamed() }), nil)
	g.Discard(slices.DeleteFunc(main.Nodes(), func(n *Node) bool { return needed[n.id] })...)
	library := g.Meta.GetGraphDef().GetLibrary()
	if g.Meta.GetObjectGraphDef() != nil || library == nil {
		return
	}
	kept := g.usable()
	g.Bodies = slices.DeleteFunc(g.Bodies, func(b *Body) bool { return !kept[b] })
	for id, body := range g.Bodies {
		body.ID = id
	}
	maps.DeleteFunc(g.functions, func(_ string, b *Body) bool { return !kept[b] })
	library.Function = slices.DeleteFunc(library.Function, func(f *tfpb.FunctionDef) bool { return g.functions[f.GetSignature().GetName()] == nil })
	library.Gradient = slices.DeleteFunc(library.Gradient, func(d *tfpb.GradientDef) bool {
		return g.functions[d.GetFunctionName()] == nil || g.functions[d.GetGradientFunc()] == nil
	})
	library.RegisteredGradients = nil // only training needs these, and they may name removed functions
	g.edited()
}

// usable returns the reachable bodies, with the functions that TensorFlow may
// substitute for them (api_implements) and their forward and backward functions.
func (g *Graph) usable() map[*Body]bool {
	alternatives := map[string][]*Body{}
	for _, body := range g.Bodies {
		if body.hasAlternatives() {
			alternatives[body.implements()] = append(alternatives[body.implements()], body)
		}
	}
	usable := map[*Body]bool{}
	for queue := []*Body{g.Main()}; len(queue) > 0; queue = queue[1:] {
		body := queue[0]
		if body == nil || usable[body] {
			continue
		}
		usable[body], queue = true, append(queue, alternatives[body.implements()]...)
		for _, attr := range []string{"forward_function_name", "backward_function_name"} {
			queue = append(queue, g.functions[string(body.Function.GetAttr()[attr].GetS())])
		}
		for _, node := range body.Defs() {
			queue = append(queue, g.Callees(node)...)
		}
	}
	return usable
}

func (b *Body) implements() string { return string(b.Function.GetAttr()["api_implements"].GetS()) }
