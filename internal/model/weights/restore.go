package weights

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// request is what a RestoreV2 asks for.
type request struct {
	keys, slices []string
	types        []tfpb.DataType
}

func (r *request) add(key, slice string, dtype tfpb.DataType) {
	r.keys, r.slices, r.types = append(r.keys, key), append(r.slices, slice), append(r.types, dtype)
}

// node adds the RestoreV2.
func (r *request) node(name string, prefix *graph.Value, after []*graph.Node) *graph.Node {
	main := prefix.Node().Body()
	texts := func(name string, all []string) *graph.Value {
		return main.Add(graph.Const(name, tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{int64(len(all))}, Strings: all})).Output(0)
	}
	return main.Add(graph.Spec{
		Name: name, Op: "RestoreV2", Attrs: opdef.Attrs{"dtypes": tfpb.TypesAttr(r.types)}, After: after, Device: cpu,
		Inputs: []*graph.Value{prefix, texts(name+"/keys", r.keys), texts(name+"/slices", r.slices)},
	})
}

const cpu = "/device:CPU:0"

// trimRestores has each RestoreV2 ask only for what is still used.
func trimRestores(main *graph.Body) {
	texts := func(v *graph.Value) []string {
		value, _ := tensor.FromProto(v.Node().Attr("value").GetTensor()) // an input that is not constant gives no strings
		return value.Strings
	}
	for _, n := range main.Nodes() {
		if n.Op() != "RestoreV2" || n.IsNamed() {
			continue
		}
		keys, parts, types := texts(n.Input(1)), texts(n.Input(2)), n.Attr("dtypes").GetList().GetType()
		if len(keys) != len(types) || len(parts) != len(types) {
			continue
		}
		var kept request
		var used []*graph.Value
		for i := range types {
			if v := n.Output(i); len(v.Uses()) > 0 {
				kept.add(keys[i], parts[i], types[i])
				used = append(used, v)
			}
		}
		n.Bypass()
		if len(used) > 0 {
			trimmed := kept.node(n.Name(), n.Input(0), n.Controls())
			for i, v := range used {
				v.ReplaceUses(trimmed.Output(i))
			}
		}
	}
}

// addRestore makes the loader also set each of nodes from the checkpoint entry with the
// matching key. hasSaved says that the model had a checkpoint. If it had none, the
// loader skipped the old restore op, which must not start to run now.
func addRestore(g *graph.Graph, nodes []*graph.Node, keys []string, hasSaved bool) {
	main := g.Main()
	if g.Meta.GetSaverDef() == nil {
		g.Meta.SaverDef = &tfpb.SaverDef{Version: tfpb.SaverDef_V2}
	}
	saver := g.Meta.GetSaverDef()
	prefix := main.Value(saver.GetFilenameTensorName())
	if prefix == nil {
		prefix = main.Add(graph.Const("opbridge_restore/prefix", tensor.Tensor{Type: tfpb.DataType_DT_STRING, Strings: []string{""}})).Output(0)
		saver.FilenameTensorName = prefix.TensorName()
	}
	var wanted request
	for i, n := range nodes {
		wanted.add(keys[i], "", n.Attr("dtype").GetType())
	}
	restore := wanted.node("opbridge_restore/read", prefix, nil)
	var steps []*graph.Node
	if old := state.RestoreOp(g); old != nil && hasSaved {
		steps = append(steps, old)
	}
	for i, n := range nodes {
		steps = append(steps, main.Add(graph.Spec{
			Name: n.Name() + "/set", Op: "Assign", Inputs: []*graph.Value{n.Output(0), restore.Output(i)},
			// The Grappler attribute lets the variable adopt the tensor that was read, without copying it.
			Attrs: opdef.Attrs{"T": n.Attr("dtype"), "_grappler_relax_allocator_constraints": tfpb.BoolAttr(true)},
		}))
	}
	saver.RestoreOpName = main.Add(graph.Spec{Name: "opbridge_restore", Op: "NoOp", After: slices.Clip(steps)}).Name()
	refuseToSave(g)
}
