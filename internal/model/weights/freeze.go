package weights

import (
	"context"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Freeze replaces with a constant each variable that only the restore writes. It removes the variable
// and every node that could assign it, so that a caller who tries to assign it gets an error.
func (s *Set) Freeze(ctx context.Context, g *graph.Graph) error {
	if s.saved == nil {
		return nil
	}
	canRewrite := s.canRewrite()
	f := freezer{handles: newHandles(g), needed: neededNodes(g)}
	feedsNorm := feedsNormFactors(g.Main())
	var variables []*graph.Node
	var keys []string
	for _, fixed := range state.FixedVariables(g) {
		entry, found := s.saved.Lookup(fixed.Key)
		if !found {
			continue
		}
		if !canRewrite || !f.canFreeze(fixed.Node, entry) {
			g.ProveVariable(fixed.Node, entry.Shape)
			continue
		}
		spec, err := s.constantFor(ctx, entry, feedsNorm[fixed.Node.ID()])
		if err != nil {
			return err
		}
		f.replace(fixed.Node, g.Main().Add(spec).Output(0), entry)
		variables, keys = append(variables, fixed.Node), append(keys, fixed.Key)
	}
	if len(variables) == 0 {
		return nil
	}
	refuseToSave(g)
	g.Discard(withDependents(append(variables, f.convert(g.Main())...))...)
	trimRestores(g.Main())
	Simplify(g)

	for _, key := range append(keys, objectGraphKey) {
		s.dropped[key] = true
	}
	for _, restore := range state.Restores(g) {
		delete(s.dropped, restore.Key)
	}
	return nil
}

// objectGraphKey is the entry in which Python lists the variables.
const objectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH"

func (s *Set) constantFor(ctx context.Context, entry checkpoint.Entry, feedsNorm bool) (graph.Spec, error) {
	if feedsNorm || tensor.Elements(entry.Shape) > fold.Small {
		return graph.Weight(entry.Name, entry.Type, entry.Shape), nil
	}
	value, err := s.saved.Tensor(ctx, entry.Name)
	return graph.Const("opbridge_constant", value), err
}

// neededNodes returns the nodes of the main body that the loader or a signature runs.
func neededNodes(g *graph.Graph) map[*graph.Node]bool {
	main, roots := g.Main(), []*graph.Node{state.RestoreOp(g), state.InitOp(g)}
	for key, def := range g.Meta.GetSignatureDef() {
		for _, name := range slices.Concat(graph.TensorNames(def.GetInputs()), graph.TensorNames(def.GetOutputs()), signature.Targets(g, key)) {
			roots = append(roots, main.Node(name))
		}
	}
	needed, byID := map[*graph.Node]bool{}, main.Upstream(roots, nil)
	for _, n := range main.Nodes() {
		needed[n] = byID[n.ID()]
	}
	return needed
}

type freezer struct {
	*handles
	needed map[*graph.Node]bool
}

// isRestore reports whether a use of a fixed variable is the one assignment that it gets.
func (f freezer) isRestore(use graph.Use) bool {
	return use.Kind == graph.Read && use.Index == 0 && f.needed[use.Node] && (use.Node.Op() == "AssignVariableOp" || use.Node.Op() == "Assign")
}

func (f freezer) canFreeze(variable *graph.Node, entry checkpoint.Entry) bool {
	device := graph.ParseDevice(variable.Device())
	if variable.Body().Function != nil || variable.Attr("dtype").GetType() != entry.Type || tensor.SizeOf(entry.Type) == 0 ||
		len(variable.Controls()) > 0 || device.Remote || device.Type != "" && device.Type != "CPU" || isInSignature(variable) {
		return false
	}
	return !slices.ContainsFunc(variable.Uses(), func(use graph.Use) bool {
		switch {
		case use.Kind == graph.Colocated || !f.needed[use.Node]:
			return false
		case f.isRestore(use):
			return slices.ContainsFunc(use.Node.Uses(), func(next graph.Use) bool { return next.Kind == graph.Read || next.Node == nil })
		case use.Kind == graph.Awaited:
			return true
		case variable.IsReferenceVariable():
			return takesReference(use)
		}
		return !f.takesValue(use, entry.Type)
	})
}

// isInSignature reports whether a signature feeds or fetches a node.
func isInSignature(n *graph.Node) bool {
	if !n.IsNamed() {
		return false
	}
	for _, def := range n.Body().Graph().Meta.GetSignatureDef() {
		if n.IsFed() || slices.ContainsFunc(graph.TensorNames(def.GetOutputs()), func(name string) bool { return n.Body().Node(name) == n }) {
			return true
		}
	}
	return false
}

// takesReference reports whether a node may need a variable of TensorFlow 1 itself, and not only its value.
func takesReference(use graph.Use) bool {
	n := use.Node
	args := n.Definition().GetInputArg()
	return len(args) == 0 || strings.HasPrefix(n.Op(), "Ref") || n.Op() == "Assign" && use.Index == 0 || args[min(use.Index, len(args)-1)].GetIsRef()
}

// replace has a variable's readers read a constant. The restore no longer waits for its assignment.
func (f freezer) replace(variable *graph.Node, constant *graph.Value, entry checkpoint.Entry) {
	for _, use := range variable.Output(0).Uses() {
		switch {
		case use.Kind != graph.Read:
		case f.isRestore(use):
			use.Node.Bypass()
		case !variable.IsReferenceVariable():
			use.Node.SetInput(use.Index, f.standIn(constant, entry))
		case !takesReference(use):
			use.Node.SetInput(use.Index, constant)
		}
	}
}

// withDependents returns nodes and everything downstream of them.
func withDependents(nodes []*graph.Node) (all []*graph.Node) {
	seen := map[*graph.Node]bool{}
	for ; len(nodes) > 0; nodes = nodes[1:] {
		if n := nodes[0]; !seen[n] {
			seen[n], all = true, append(all, n)
			for _, use := range n.Uses() {
				if use.Kind == graph.Read || use.Kind == graph.Awaited {
					nodes = append(nodes, use.Node)
				}
			}
		}
	}
	return all
}

// refuseToSave replaces the saver's save op with one that fails. The original would
// write a checkpoint that the model cannot restore.
func refuseToSave(g *graph.Graph) {
	const text = tfpb.DataType_DT_STRING
	main, saver := g.Main(), g.Meta.GetSaverDef()
	message := main.Add(graph.Const("opbridge_save/message", tensor.Tensor{Type: text, Strings: []string{"an optimised model cannot be saved: train and save the original"}}))
	never := main.Add(graph.Const("opbridge_save/never", tensor.Tensor{Type: tfpb.DataType_DT_BOOL, Data: []byte{0}}))
	refusal := main.Add(graph.Spec{
		Name: "opbridge_save/refusal", Op: "Assert", Inputs: []*graph.Value{never.Output(0), message.Output(0)},
		Attrs: map[string]*tfpb.AttrValue{"T": tfpb.TypesAttr([]tfpb.DataType{text})},
	})
	saver.SaveTensorName = main.Add(graph.Spec{
		Name: "opbridge_save", Op: "Identity", Inputs: []*graph.Value{message.Output(0)}, After: []*graph.Node{refusal},
		Attrs: map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(text)},
	}).Output(0).TensorName()
}
