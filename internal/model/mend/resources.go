package mend

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The object graph does not say which node of the main body is a resource's handle. The binder infers it from
// what the restore writes, from what the init op passes to initialisers, or else from how the handle is created.

// bindInitialised binds the resources that the init op passes to their initialisers.
func (b *binder) bindInitialised() {
	var initialisers []string
	for id, object := range b.objects.GetNodes() {
		if object.GetResource() != nil {
			initialisers = append(initialisers, b.objects.method(int32(id), "_initialize"))
		}
	}
	calls := slices.DeleteFunc(slices.Clone(state.InitOp(b.graph).Controls()), func(n *graph.Node) bool { return !n.IsPlainCall() })
	slices.SortFunc(calls, func(x, y *graph.Node) int { return cmp.Compare(x.ID(), y.ID()) })
	for i, call := range calls {
		trace := calleeOf(call)
		// Up to 2.8, TensorFlow traces each initialiser a second time for the init op, in the order of the objects.
		if b.objects.GetConcreteFunctions()[trace] == nil && len(calls) == len(initialisers) {
			trace = initialisers[i]
		}
		captures, function := b.objects.captures(trace), b.graph.Function(trace)
		if function == nil || len(captures) != len(call.Inputs()) {
			continue
		}
		args := function.Function.GetSignature().GetInputArg()
		if len(args) != len(captures) || !slices.Equal(typesOf(args), call.Attr("Tin").GetList().GetType()) {
			continue
		}
		for j, id := range captures {
			if b.objects.at(id).GetResource() != nil && b.values[id] == nil {
				b.values[id] = call.Input(j)
			}
		}
	}
}

// indexOthers sets strangers and makers from the handles that are not yet bound to an object.
func (b *binder) indexOthers() {
	bound := map[*graph.Node]bool{}
	for _, v := range b.values {
		bound[v.Node()] = true
	}
	isOther := func(v *graph.Value) bool {
		return !bound[v.Node()] && v.Node().Op() != "VarHandleOp" && v.Type() == tfpb.DataType_DT_RESOURCE
	}
	flow := state.Follow(b.graph)
	for _, n := range slices.Concat(flow.Needs(state.RestoreOp(b.graph)), flow.Needs(state.InitOp(b.graph))) {
		b.strangers = b.strangers || slices.ContainsFunc(n.Inputs(), isOther)
	}
	b.makers = map[string][]*graph.Node{}
	for _, n := range b.graph.Main().Nodes() {
		if len(n.Inputs()) == 0 && isOther(n.Output(0)) {
			key := makerKey(n)
			b.makers[key] = append(b.makers[key], n)
		}
	}
}

// makerKey is equal for nodes that make a resource in the same way.
func makerKey(n *graph.Node) string {
	attrs := maps.Clone(n.Attrs())
	maps.DeleteFunc(attrs, func(name string, _ *tfpb.AttrValue) bool { return strings.HasPrefix(name, "_") })
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NodeDef{Op: n.Op(), Attr: attrs}) // Cannot fail on attributes that were decoded.
	return string(key)
}

// untouchedResource returns a handle for a resource that neither the restore nor the init op is known to set up, or nil.
func (b *binder) untouchedResource(id int32) *graph.Value {
	creator, captured := b.bind(b.objects.method(id, "_create_resource"), nil)
	if creator == nil || len(creator.Function.GetSignature().GetOutputArg()) != 1 {
		return nil
	}
	maker := creator.Results()[0].Node()
	if maker.Op() == "Identity" {
		maker = maker.Input(0).Node()
	}
	if maker.Exists() && len(maker.Inputs()) == 0 {
		// Handles with the same shared_name are the same resource. Without one, a matching handle
		// is safe only if loading sets up no unidentified resource, which might be this one.
		key := makerKey(maker)
		if same := b.makers[key]; len(same) > 0 && (!b.strangers || len(maker.Attr("shared_name").GetS()) > 0) {
			b.makers[key] = same[1:]
			return same[0].Output(0)
		}
	}
	if b.strangers {
		return nil
	}
	return b.add(callOf(namePrefix+"resource", creator, captured))
}
