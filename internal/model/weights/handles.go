package weights

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// handles rewrites the nodes that take a variable's handle to take its value, through calls, branches and loops.
type handles struct {
	graph *graph.Graph
	// values holds the tensors that now stand in place of a handle, with their types and shapes.
	values map[*graph.Value]checkpoint.Entry
	// followed caches the route of each handle, and copies the function copies that takingValues has made.
	followed map[typed]route
	copies   map[string]*graph.Body
}

type typed struct {
	value *graph.Value
	dtype tfpb.DataType
}

// route is what becomes of a handle within its body.
type route struct {
	// onlyRead says that every user of the handle could take the variable's value instead.
	onlyRead bool
	// returned lists the function's results that are the handle.
	returned []int
}

func newHandles(g *graph.Graph) *handles {
	return &handles{g, map[*graph.Value]checkpoint.Entry{}, map[typed]route{}, map[string]*graph.Body{}}
}

// standIn notes that a value is used in place of a handle, and returns it.
func (h *handles) standIn(v *graph.Value, entry checkpoint.Entry) *graph.Value {
	h.values[v] = checkpoint.Entry{Type: entry.Type, Shape: entry.Shape}
	return v
}

// passedOn returns the outputs by which a node hands on an input.
func passedOn(n *graph.Node, input int) []*graph.Value {
	switch {
	case n.Op() == "Switch":
		return []*graph.Value{n.Output(0), n.Output(1)}
	case n.Op() == "Identity" || n.Op() == "IdentityN" || n.Op() == "Enter" || n.IsLoop():
		return []*graph.Value{n.Output(input)}
	}
	return nil
}

// argumentFor returns which argument of a node's functions an input is, or -1.
func argumentFor(n *graph.Node, input int) int {
	switch op := strings.TrimPrefix(n.Op(), "Stateless"); op {
	case "If", "Case":
		return input - 1
	case "While", "PartitionedCall", "StatefulPartitionedCall":
		return input
	}
	return -1
}

// takesValue reports whether a node of the main body, and all that it gives a handle to, could take the value instead.
func (h *handles) takesValue(use graph.Use, dtype tfpb.DataType) bool {
	return h.through(use, dtype).onlyRead
}

func (h *handles) through(use graph.Use, dtype tfpb.DataType) route {
	n := use.Node
	switch arg := argumentFor(n, use.Index); {
	case reads[n.Op()] != nil:
		return route{onlyRead: use.Index == 0 && (n.Attr("dtype") == nil || n.Attr("dtype").GetType() == dtype)}
	case arg >= 0:
		callees := n.Callees()
		if len(callees) == 0 || slices.ContainsFunc(callees, func(callee *graph.Body) bool { return !h.onlyReads(n, callee, arg, dtype) }) {
			return route{}
		}
	case passedOn(n, use.Index) == nil:
		return route{}
	}
	all := route{onlyRead: true}
	for _, v := range passedOn(n, use.Index) {
		all.join(h.follow(v, dtype))
	}
	return all
}

func (r *route) join(other route) {
	r.onlyRead, r.returned = r.onlyRead && other.onlyRead, append(r.returned, other.returned...)
}

// onlyReads reports whether callee only reads the handle in argument arg. A loop's body must also return it at the same index.
func (h *handles) onlyReads(call *graph.Node, callee *graph.Body, arg int, dtype tfpb.DataType) bool {
	args := callee.Args()
	if arg >= len(args) || callee.Function.GetAttr()["api_implements"] != nil {
		return false
	}
	var returned []int
	if call.IsLoop() && callee.Name() == call.Attr("body").GetFunc().GetName() {
		returned = []int{arg}
	}
	r := h.follow(args[arg], dtype)
	return r.onlyRead && slices.Equal(r.returned, returned)
}

func (h *handles) follow(v *graph.Value, dtype tfpb.DataType) route {
	key := typed{v, dtype}
	if r, seen := h.followed[key]; seen {
		return r
	}
	h.followed[key] = route{} // ends a recursion
	all := route{onlyRead: v.Index() >= 0 || v.ArgIndex() >= 0}
	for _, use := range v.Uses() {
		switch use.Kind {
		case graph.Read:
			all.join(h.through(use, dtype))
		case graph.Returned:
			all.returned = append(all.returned, use.Index)
		default:
			all.onlyRead = all.onlyRead && !isInSignature(v.Node())
		}
	}
	h.followed[key] = all
	return all
}

// convert changes the nodes of a body that have a value in place of a handle, and returns those that cannot take one.
func (h *handles) convert(body *graph.Body) (unable []*graph.Node) {
	for _, n := range body.InOrder() {
		given, able := map[int]checkpoint.Entry{}, true
		for i, v := range n.Inputs() {
			if entry, ok := h.values[v]; ok {
				given[i], able = entry, able && h.takesValue(graph.Use{Node: n, Index: i}, entry.Type)
			}
		}
		switch {
		case len(given) == 0:
		case !able:
			unable = append(unable, n)
		case reads[n.Op()] != nil:
			if !body.HasFlow() {
				n.Bypass() // others waited for the read only to order it before a write
			}
			reads[n.Op()](n, tfpb.TypeAttr(given[0].Type))
		default:
			h.pass(n, given)
		}
	}
	return unable
}

// reads holds, by op, a function that rewrites a read of a variable to take the variable's value, of type dtype.
var reads = map[string]func(n *graph.Node, dtype *tfpb.AttrValue){
	"ReadVariableOp": func(n *graph.Node, dtype *tfpb.AttrValue) { n.Reset("Identity", opdef.Attrs{"T": dtype}, n.Input(0)) },
	"ResourceGather": func(n *graph.Node, dtype *tfpb.AttrValue) {
		batch, axis := n.Attr("batch_dims").GetI(), tensor.Tensor{Type: tfpb.DataType_DT_INT32}
		axis.AppendBits(uint64(batch))
		spec := graph.Const(n.Name()+"/axis", axis)
		if n.Body().HasLoops() {
			spec.After = []*graph.Node{n.Input(0).Node()} // to be in the loop's frame
		}
		n.Reset("GatherV2", opdef.Attrs{"Tparams": dtype, "Tindices": n.Attr("Tindices"), "Taxis": tfpb.TypeAttr(axis.Type), "batch_dims": tfpb.IntAttr(batch)},
			n.Input(0), n.Input(1), n.Body().Add(spec).Output(0))
	},
	"ResourceGatherNd": func(n *graph.Node, dtype *tfpb.AttrValue) {
		n.Reset("GatherNd", opdef.Attrs{"Tparams": dtype, "Tindices": n.Attr("Tindices")}, n.Input(0), n.Input(1))
	},
	"VariableShape": func(n *graph.Node, dtype *tfpb.AttrValue) {
		attrs := opdef.Attrs(maps.Clone(n.Attrs()))
		if attrs == nil {
			attrs = opdef.Attrs{}
		}
		attrs["T"] = dtype
		n.Reset("Shape", attrs, n.Input(0))
	},
}

// pass changes a node that hands some inputs on, or gives them to its functions.
func (h *handles) pass(n *graph.Node, given map[int]checkpoint.Entry) {
	n.SetAttr("_read_only_resource_inputs", nil)
	// Update the attributes that list types: Tin has those of the functions' arguments, and T those of the node's inputs.
	edit := func(name string, change func(*tfpb.AttrValue)) {
		if old := n.Attr(name); old != nil {
			attr := proto.CloneOf(old)
			change(attr)
			n.SetAttr(name, attr)
		}
	}
	args := map[int]checkpoint.Entry{}
	for i, entry := range given {
		if arg := argumentFor(n, i); arg >= 0 {
			args[arg] = entry
			edit("Tin", func(attr *tfpb.AttrValue) { setType(attr, arg, entry) })
		}
		edit("T", func(attr *tfpb.AttrValue) { setType(attr, i, entry) })
		for _, v := range passedOn(n, i) {
			h.standIn(v, entry)
			edit("output_shapes", func(attr *tfpb.AttrValue) { setShape(attr, v.Index(), entry) })
			edit("_output_shapes", func(attr *tfpb.AttrValue) { setShape(attr, v.Index(), entry) })
		}
	}
	for _, name := range []string{"f", "cond", "body", "then_branch", "else_branch", "branches"} {
		edit(name, func(attr *tfpb.AttrValue) {
			for _, function := range append(attr.GetList().GetFunc(), attr.GetFunc()) {
				if callee := h.graph.Function(function.GetName()); callee != nil {
					function.Name = h.takingValues(callee, args, name == "body").Name()
				}
			}
		})
	}
}

func setType(attr *tfpb.AttrValue, i int, entry checkpoint.Entry) {
	if types := attr.GetList().GetType(); i < len(types) {
		types[i] = entry.Type
	} else if attr.GetList() == nil {
		attr.Value = tfpb.TypeAttr(entry.Type).GetValue()
	}
}

func setShape(attr *tfpb.AttrValue, i int, entry checkpoint.Entry) {
	if shapes := attr.GetList().GetShape(); i < len(shapes) {
		shapes[i] = tfpb.Shape(entry.Shape)
	}
}

// takingValues returns a copy of a function that takes values in place of the handles
// in args. A loop's body returns them as values too.
func (h *handles) takingValues(function *graph.Body, args map[int]checkpoint.Entry, isLoopBody bool) *graph.Body {
	key := fmt.Sprint(function.Name(), args, isLoopBody)
	if body := h.copies[key]; body != nil {
		return body
	}
	def := proto.CloneOf(function.Function)
	signature := def.GetSignature()
	for n := len(h.copies); h.graph.Function(signature.GetName()) != nil; n++ {
		signature.Name = fmt.Sprint(function.Name(), "_frozen_", n)
	}
	for i, entry := range args {
		signature.InputArg[i] = &tfpb.OpDef_ArgDef{Name: signature.GetInputArg()[i].GetName(), Type: entry.Type}
		if isLoopBody {
			signature.OutputArg[i] = &tfpb.OpDef_ArgDef{Name: signature.GetOutputArg()[i].GetName(), Type: entry.Type}
		}
		delete(def.GetResourceArgUniqueId(), uint32(i))
		delete(def.GetArgAttr(), uint32(i))
		setShape(def.GetAttr()["_input_shapes"], i, entry)
	}
	h.graph.AddFunctions(def)
	body := h.graph.Function(signature.GetName())
	h.copies[key] = body
	for i, entry := range args {
		h.standIn(body.Args()[i], entry)
	}
	h.convert(body) // cannot fail: takesValue has checked every node
	return body
}
