// Package fuse holds the passes that replace runs of stock ops with the ops of package fused.
// Each keeps the results, to rounding, and leaves alone what it cannot show to be safe.
package fuse

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/match"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Run is one pass at work on one graph.
type Run struct {
	Context context.Context
	Graph   *graph.Graph
	// Unfused collects what it left alone.
	Unfused []Unfused
}

// Unfused stands for the likely candidates of one kind that were left alone for one reason.
type Unfused struct {
	// Kind is as in "layer norm".
	Kind, Reason string
	// Node names the first of them, and Count says how many there are.
	Node  string
	Count int
}

// fusion is the ways to write one thing, and what replaces each.
type fusion struct {
	// kind names the thing for a report. Without it, nothing is reported.
	kind  string
	rules []rule
	// hint fits a node that shows the thing, or a near miss of it, to be there.
	hint     match.Pattern
	nearMiss error
}

// rule is a pattern, and the node that computes the same, or else the reason why none does.
type rule struct {
	pattern match.Pattern
	build   func(*match.Match) (*match.New, error)
}

var (
	errCompiled = errors.New("it is under jit_compile")
	errType     = errors.New("it is not in float32")
	errDevice   = errors.New("it is pinned to a device other than the CPU")
	errLabel    = errors.New("it asks for a particular kernel")
	errShape    = errors.New("its shapes are unknown, or are not those that the fused op takes")
	// errUnlike is for a match that turns out to be something else. It is not reported.
	errUnlike = errors.New("it is something else")
)

// edit searches each body that a session can run, and commits the edits.
func (r *Run) edit(work func(*match.Body, *graph.Body)) error {
	for _, body := range r.Graph.Reachable() {
		if r.Context.Err() != nil {
			break
		}
		if !match.IsGuarded(body) {
			work(match.Open(body), body)
		}
	}
	r.Graph.Commit()
	return r.Context.Err()
}

// fuse applies each rule in turn to every node.
func (r *Run) fuse(fusions ...fusion) error {
	compiled := r.Graph.Compiled()
	return r.edit(func(open *match.Body, body *graph.Body) {
		for _, f := range fusions {
			r.fuseBody(open, f, compiled[body])
		}
	})
}

// refusal is why a match was left alone.
type refusal struct {
	err     error
	middles []*graph.Node
}

func (r *Run) fuseBody(body *match.Body, f fusion, compiled bool) {
	// refused holds the first refusal at each root, and matched the nodes of all. settled holds those that were fused, or are reported.
	refused, matched, settled := map[*graph.Node]refusal{}, map[*graph.Node]bool{}, map[*graph.Node]bool{}
	mark := func(set map[*graph.Node]bool, nodes []*graph.Node) {
		for _, node := range nodes {
			set[node] = true
		}
	}
	for _, rule := range f.rules {
		for _, root := range body.Nodes() {
			rule.pattern.Find(root, func(m *match.Match) bool {
				err := rule.apply(m, compiled)
				if err == nil {
					mark(settled, m.Middles())
				} else if !errors.Is(err, errUnlike) {
					mark(matched, m.Middles())
					if refused[root.Node()].err == nil {
						refused[root.Node()] = refusal{err, m.Middles()}
					}
				}
				return err == nil
			})
		}
	}
	if f.kind == "" {
		return
	}
	for _, t := range body.Nodes() {
		if why := refused[t.Node()]; why.err != nil {
			if !slices.ContainsFunc(why.middles, func(node *graph.Node) bool { return settled[node] }) {
				r.noteUnfused(f.kind, t, why.err.Error())
				mark(settled, why.middles)
			}
		} else if f.hint != nil && !matched[t.Node()] && f.hint.Find(t, func(*match.Match) bool { return true }) {
			r.noteUnfused(f.kind, t, cmp.Or(checkNode(t.Node(), compiled), f.nearMiss).Error())
		}
	}
}

func (r rule) apply(m *match.Match, compiled bool) error {
	if m.Root.Attr("T").GetType() != tfpb.DataType_DT_FLOAT {
		return errType
	}
	for _, node := range m.Middles() {
		if err := checkNode(node, compiled); err != nil && !errors.Is(err, errType) { // a mask has its own type
			return err
		}
	}
	with, err := r.build(m)
	if err != nil {
		return err
	}
	return m.Replace(with)
}

// checkNode says why no fused kernel can stand in for a node, whatever its op.
func checkNode(node *graph.Node, compiled bool) error {
	attrs := node.Attrs()
	switch device := graph.ParseDevice(node.Device()); {
	case compiled || attrs["_XlaCompile"].GetB() || attrs[graph.MustCompile].GetB() || attrs["_tpu_replicate"] != nil:
		return errCompiled
	case device.Remote || device.Type != "" && device.Type != "CPU":
		return errDevice
	case len(attrs["_kernel"].GetS()) > 0:
		return errLabel
	case attrs["T"].GetType() != tfpb.DataType_DT_FLOAT:
		return errType
	}
	return nil
}

func (r *Run) noteUnfused(kind string, t match.Tensor, reason string) {
	i := slices.IndexFunc(r.Unfused, func(u Unfused) bool { return u.Kind == kind && u.Reason == reason })
	if i < 0 {
		i, r.Unfused = len(r.Unfused), append(r.Unfused, Unfused{Kind: kind, Reason: reason, Node: t.Node().Name()})
	}
	r.Unfused[i].Count++
}

// newNode returns a node of a fused op.
func newNode(op string, attrs opdef.Attrs, inputs ...match.Input) *match.New {
	all := opdef.Attrs{"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT)}
	maps.Copy(all, attrs)
	return &match.New{Op: op, Attrs: all, Inputs: inputs}
}

// copyNode returns a node like a fused one that is there, for the caller to change.
func copyNode(t match.Tensor) *match.New {
	node := newNode(t.Op(), publicAttrs(t))
	for i := 0; t.Input(i).Exists(); i++ {
		node.Inputs = append(node.Inputs, t.Input(i))
	}
	return node
}

// publicAttrs returns the attributes of a tensor's node that its op defines.
func publicAttrs(t match.Tensor) opdef.Attrs {
	attrs := opdef.Attrs(maps.Clone(t.Node().Attrs()))
	maps.DeleteFunc(attrs, func(name string, _ *tfpb.AttrValue) bool { return strings.HasPrefix(name, "_") })
	return attrs
}

// scalar returns the constant that stands for an absent input.
func scalar(value float64) *match.New {
	t := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT}
	t.AppendFloat(value)
	return match.Const(t)
}

// vector returns a constant of type int64.
func vector(values ...int64) *match.New {
	t := tensor.Tensor{Type: tfpb.DataType_DT_INT64, Shape: []int64{int64(len(values))}}
	for _, value := range values {
		t.AppendBits(uint64(value))
	}
	return match.Const(t)
}

// orScalar returns the tensor that has a name in a match, if the pattern had that part.
func orScalar(m *match.Match, name string, absent float64) match.Input {
	if t := m.Get(name); t.Exists() {
		return t
	}
	return scalar(absent)
}

// number returns the value of a match.Scalar as an attribute.
func number(t match.Tensor) *tfpb.AttrValue {
	value, _ := t.Float()
	return tfpb.FloatAttr(float32(value))
}
