package weights

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Simplify removes from the main body what hides constants and patterns: identities and
// control edges that order nothing. It also folds arithmetic on small constants.
func Simplify(g *graph.Graph) {
	s := simplifier{body: g.Main()}
	for _, n := range s.body.InOrder() {
		if n.Op() == "IdentityN" && !n.IsNamed() && !s.body.HasFlow() {
			for _, part := range s.separate(n) {
				s.simplify(part)
			}
		}
		s.simplify(n)
	}
	g.Prune()
}

type simplifier struct {
	fold.Folder
	body *graph.Body
}

// separate gives each output of an IdentityN a node of its own, and leaves a NoOp that waits for those.
func (s *simplifier) separate(n *graph.Node) (parts []*graph.Node) {
	types := n.Attr("T").GetList().GetType()
	if len(types) != len(n.Inputs()) {
		return nil
	}
	for i, input := range n.Inputs() {
		parts = append(parts, s.body.Add(graph.Spec{
			Name: n.Name() + "/part", Op: "Identity", Attrs: opdef.Attrs{"T": tfpb.TypeAttr(types[i])},
			Inputs: []*graph.Value{input}, After: n.Controls(), Device: n.Device(),
		}))
		n.Output(i).ReplaceUses(parts[i].Output(0))
	}
	n.Reset("NoOp", nil)
	n.SetAttr("_output_shapes", nil)
	n.After(parts...)
	return parts
}

func (s *simplifier) simplify(n *graph.Node) {
	if n.IsFed() {
		return
	}
	// In the loops and branches of TensorFlow 1, a control edge says when a node runs at all.
	if !s.body.HasFlow() {
		s.loosen(n)
	}
	if len(n.Controls()) > 0 || n.Op() == "Const" {
		return
	}
	if n.Op() == "Identity" && len(n.Inputs()) == 1 && !mayBeReference(n.Input(0)) {
		n.Output(0).ReplaceUses(n.Input(0))
		return
	}
	for _, v := range n.Outputs() {
		c := s.Of(v)
		if c == nil || c.Len() > fold.Small || slices.ContainsFunc(c.Sources, isLarge) {
			continue
		}
		if value, err := c.Value(nil); err == nil {
			v.ReplaceUses(s.body.Add(graph.Const(n.Name()+"/folded", value)).Output(0))
		}
	}
}

func isLarge(c *fold.Constant) bool { return c.Len() > fold.Small }

// loosen drops n's control edges from nodes that do nothing. If n is arithmetic on
// constants, it moves the rest to n's users, so that n can be folded.
func (s *simplifier) loosen(n *graph.Node) {
	isIdle := func(before *graph.Node) bool {
		return before.Op() == "NoOp" && len(before.Controls()) == 0 || fold.MayFold(before) && s.Of(before.Output(0)) != nil
	}
	if slices.ContainsFunc(n.Controls(), isIdle) {
		n.SetControls(slices.DeleteFunc(slices.Clone(n.Controls()), isIdle)...)
	}
	if len(n.Controls()) == 0 || !fold.MayFold(n) || n.IsNamed() ||
		slices.ContainsFunc(n.Inputs(), func(v *graph.Value) bool { return s.Of(v) == nil }) {
		return
	}
	for _, use := range n.Uses() {
		if use.Kind == graph.Read || use.Kind == graph.Awaited {
			use.Node.After(n.Controls()...)
		}
	}
	n.SetControls()
}

// mayBeReference reports whether v may be a TensorFlow 1 variable. An identity of one reads it, and so must stay.
func mayBeReference(v *graph.Value) bool {
	n := v.Node()
	switch def := n.Definition(); {
	case n.WeightEntry() != "":
		return false
	case def == nil || n.IsReferenceVariable() || n.Op() == "Assign":
		return true
	default:
		return slices.ContainsFunc(def.GetOutputArg(), (*tfpb.OpDef_ArgDef).GetIsRef)
	}
}
