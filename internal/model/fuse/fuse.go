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
	// Unfused collects the candidates that the pass left alone.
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

// fusion is the rules for one construct, such as layer norm: one for each way of writing it.
type fusion struct {
	// kind names the construct in Unfused. If it is empty, nothing is reported.
	kind  string
	rules []rule
	// hint fits a node that suggests the construct is there. If no rule matches that node,
	// it is reported with the reason nearMiss.
	hint     match.Pattern
	nearMiss error
}

// rule is a pattern, and a function that builds the equivalent node or says why there is none.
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
	// refused holds the first refusal at each root, and matched the nodes of every refused match. settled
	// holds the nodes that were fused or are already reported, so that no construct is reported twice.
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

// checkNode returns an error if a node's compilation, device, kernel label or type rules out a fused kernel.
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

// newNode returns a node to add, of a fused or stock op. Its attribute T is float32 unless attrs says otherwise.
func newNode(op string, attrs opdef.Attrs, inputs ...match.Input) *match.New {
	all := opdef.Attrs{"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT)}
	maps.Copy(all, attrs)
	return &match.New{Op: op, Attrs: all, Inputs: inputs}
}

// copyNode returns a copy of t's node, without annotations, for the caller to change.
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

// scalar returns a float32 scalar constant. The fused ops take one in place of an absent input.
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

// orScalar returns the match's tensor of that name or, if it has none, a scalar with the value absent.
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
