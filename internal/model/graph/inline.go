package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The reasons why Inline may refuse.
var (
	ErrNoPlainCall = errors.New("it is no plain call of one of the model's functions")
	ErrMustStay    = errors.New("it must stay a call")
	ErrRecursive   = errors.New("its function leads to one that calls itself")
	ErrUnknownOp   = errors.New("its function has an op whose outputs are not known")
	ErrDamaged     = errors.New("it or its function is damaged")
)

// Inline replaces a plain call with a copy of its function's nodes, and returns the
// copies. The call becomes an identity of the results that also waits for the function's
// side effects. The function itself stays. After an error nothing has changed.
func (n *Node) Inline() ([]*Node, error) { return newInliner(n.body.graph).inline(n) }

// The limits of InlineCalls, since a few functions that call each other twice can stand for billions of nodes.
const (
	maxInlinedNodes = 1 << 19
	maxInlinedDepth = 32
)

// InlineCalls inlines every call that it can, including calls in the nodes that it copies, and returns how many it inlined.
func (b *Body) InlineCalls() (count int) {
	in, nodes, limit := newInliner(b.graph), b.Nodes(), b.IDs()+maxInlinedNodes
	for range maxInlinedDepth {
		var added []*Node
		for _, n := range nodes {
			if !n.IsPlainCall() || b.IDs() > limit {
				continue
			}
			if copies, err := in.inline(n); err == nil {
				count, added = count+1, append(added, copies...)
			}
		}
		nodes = added
	}
	return count
}

// inliner inlines calls into one body.
type inliner struct {
	// finite says of each body, by its ID, that its calls lead to no recursion.
	finite []bool
	plans  map[*Body]*inlinePlan
}

// inlinePlan is what to copy of a function, or why not to.
type inlinePlan struct {
	err error
	// needed reports, by node ID, whether a call runs the node. nodes lists the nodes that it runs.
	needed []bool
	nodes  []*Node
	// effects holds the nodes that a call must run although no result needs them.
	effects []*Node
}

func newInliner(g *Graph) *inliner {
	in := &inliner{finite: make([]bool, len(g.Bodies)), plans: map[*Body]*inlinePlan{}}
	unmet, callers := make([]int, len(g.Bodies)), make([][]*Body, len(g.Bodies))
	for body, def := range g.Defs() {
		for _, callee := range g.Callees(def) {
			unmet[body.ID]++
			callers[callee.ID] = append(callers[callee.ID], body)
		}
	}
	ready := slices.DeleteFunc(slices.Clone(g.Bodies), func(b *Body) bool { return unmet[b.ID] > 0 })
	for ; len(ready) > 0; ready = ready[1:] {
		in.finite[ready[0].ID] = true
		for _, caller := range callers[ready[0].ID] {
			if unmet[caller.ID]--; unmet[caller.ID] == 0 {
				ready = append(ready, caller)
			}
		}
	}
	return in
}

func (in *inliner) inline(call *Node) ([]*Node, error) {
	function := call.body.graph.Function(call.Op())
	if function == nil && call.IsPlainCall() {
		function = call.body.graph.Function(call.Attr("f").GetFunc().GetName())
	}
	switch {
	case function == nil || !call.Exists():
		return nil, ErrNoPlainCall
	case !in.finite[function.ID]:
		return nil, ErrRecursive
	}
	if err := mustStay(call.Attrs()); err != nil {
		return nil, err
	}
	plan := in.plans[function]
	if plan == nil {
		plan = planInlining(function, call.body)
		in.plans[function] = plan
	}
	if plan.err != nil {
		return nil, plan.err
	}
	if !call.fits(function) {
		return nil, ErrDamaged
	}
	return plan.copyInto(call, function), nil
}

// mustStay returns an error if attrs, the attributes of a call or a function, forbid inlining.
func mustStay(attrs map[string]*tfpb.AttrValue) error {
	for _, name := range []string{
		MustCompile, "_XlaCompile", "_xla_compile_id", "_tpu_replicate", "_noinline", "api_implements", "executor_type", "_kernel",
	} {
		if value := attrs[name]; value.GetB() || len(value.GetS()) > 0 {
			return fmt.Errorf("%w, since it has the attribute %s", ErrMustStay, name)
		}
	}
	return nil
}

// fits reports whether a call has the inputs that a function takes, and is asked only for results that it gives.
func (n *Node) fits(function *Body) bool {
	agree := func(a, b *Value) bool { return a.Type() == b.Type() || a.Type() == tfpb.DataType_DT_INVALID }
	return slices.EqualFunc(n.inputs, function.linked().args, agree) && !slices.ContainsFunc(n.outputs, func(v *Value) bool {
		return len(v.uses) > 0 && function.result(v.Index()) == nil
	})
}

func planInlining(function, into *Body) *inlinePlan {
	if err := checkInlining(function, into); err != nil {
		return &inlinePlan{err: err}
	}
	var roots []*Node
	for _, result := range function.Results() {
		roots = append(roots, result.node)
	}
	plan, forResults := &inlinePlan{}, function.Upstream(roots, nil)
	for _, n := range function.Nodes() {
		// TensorFlow runs every stateful node of a function. An op that is not known may be one.
		def := n.Definition()
		required := slices.ContainsFunc(n.waits, func(use Use) bool { return use.Kind == Required })
		if !forResults[n.id] && (required || def == nil || def.GetIsStateful()) {
			plan.effects = append(plan.effects, n)
		}
	}
	plan.needed = function.Upstream(append(roots, plan.effects...), nil)
	plan.nodes = slices.DeleteFunc(function.Nodes(), func(n *Node) bool { return !plan.needed[n.id] })
	return plan
}

func checkInlining(function, into *Body) error {
	if err := mustStay(function.Function.GetAttr()); err != nil {
		return err
	}
	if len(function.Function.GetSignature().GetAttr()) > 0 {
		return fmt.Errorf("%w, since its function has parameters", ErrMustStay)
	}
	if l := function.linked(); l.hasLoops || l.hasBranches {
		return fmt.Errorf("%w, since its function has loops or branches of TensorFlow 1", ErrMustStay)
	}
	if faults := function.verify(); len(faults) > 0 {
		return fmt.Errorf("%w: %w", ErrDamaged, faults[0])
	}
	for _, n := range function.Nodes() {
		if slices.ContainsFunc(n.outputs, (*Value).IsWholeList) {
			return ErrUnknownOp
		}
		if n.Attr("use_node_name_sharing").GetB() && len(n.Attr("shared_name").GetS()) == 0 {
			return fmt.Errorf("%w, since a resource in its function goes by the name of its node", ErrMustStay)
		}
		// The main body refers to an output by number. A function gives only its name, and the
		// number needs the op's definition.
		if into.Function == nil && slices.ContainsFunc(n.outputs, func(v *Value) bool { return len(v.uses) > 0 && v.Index() < 0 }) {
			return ErrUnknownOp
		}
	}
	return nil
}

// inlining is one call while it is inlined.
type inlining struct {
	*Expansion
	// copies holds the copy of each of the function's nodes, by the original's ID.
	copies []*Node
}

func (plan *inlinePlan) copyInto(call *Node, function *Body) (added []*Node) {
	signature := function.Function.GetSignature()
	in := inlining{call.Expand(call.Name()+"/", typesOf(signature.GetInputArg())), make([]*Node, function.IDs())}
	for _, n := range plan.nodes {
		twin := in.add(Spec{Name: n.Name(), Op: n.Op(), Attrs: n.Attrs()})
		if n.Device() != "" {
			twin.SetDevice(n.Device())
		}
		twin.def.ExperimentalType = n.def.GetExperimentalType()
		twin.def.ProtoReflect().SetUnknown(slices.Clone(n.def.ProtoReflect().GetUnknown()))
		in.copies[n.id], added = twin, append(added, twin)
	}
	for _, n := range plan.nodes {
		twin := in.copies[n.id]
		twin.SetInputs(each(n.inputs, in.value)...)
		twin.After(each(n.controls, in.node)...)
		in.holdBack(twin)
		in.colocate(n)
	}
	effects := each(plan.effects, in.node)
	for i, arg := range function.Args() {
		// A call runs the node that produces each argument, even one that the function ignores. So must the inlined nodes.
		if source := call.inputs[i].node; !plan.needed[arg.node.id] && (len(source.inputs) > 0 || len(source.controls) > 0 || !isInert(source)) {
			effects = append(effects, in.node(arg.node))
		}
	}
	in.Finish(each(function.Results(), in.value), typesOf(signature.GetOutputArg()), effects...)
	return added
}

// isInert reports whether running a node that has no inputs changes nothing.
func isInert(n *Node) bool {
	return slices.Contains([]string{ArgOp, "Const", "Placeholder", "VarHandleOp"}, n.Op())
}

func typesOf(args []*tfpb.OpDef_ArgDef) []tfpb.DataType {
	return each(args, (*tfpb.OpDef_ArgDef).GetType)
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// value returns the caller's counterpart of one of the function's values.
func (in inlining) value(v *Value) *Value {
	switch twin := in.copies[v.node.id]; {
	case v.ArgIndex() >= 0:
		return in.Inputs[v.ArgIndex()]
	case twin.body.Function != nil:
		return twin.valueAt(v.port)
	default:
		return twin.Output(v.Index())
	}
}

// node returns the caller's counterpart of one of the function's nodes. For an argument it adds an identity:
// a control edge from the argument's producer would make the producer run even when its output is fed.
func (in inlining) node(n *Node) *Node {
	if in.copies[n.id] == nil {
		arg := n.Output(0)
		op, attrs := identityOf([]tfpb.DataType{arg.Type()})
		in.copies[n.id] = in.Add(Spec{Name: n.Name(), Op: op, Attrs: attrs, Inputs: []*Value{in.value(arg)}})
	}
	return in.copies[n.id]
}

// colocate gives the copy of n the same colocation requests as n, renamed to refer to the copies.
func (in inlining) colocate(n *Node) {
	var names [][]byte
	for _, with := range n.colocatedWith() {
		switch {
		case with.state == argument:
			names = append(names, []byte(colocationPrefix+in.value(with.Output(0)).node.Name()))
		case in.copies[with.id] != nil:
			names = append(names, []byte(colocationPrefix+in.copies[with.id].Name()))
		}
	}
	var attr *tfpb.AttrValue
	if names != nil {
		attr = tfpb.ListAttr(&tfpb.AttrValue_ListValue{S: names})
	}
	in.copies[n.id].SetAttr(colocationAttr, attr)
}
