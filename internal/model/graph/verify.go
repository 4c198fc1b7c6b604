package graph

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Rule is something that holds of a sound graph.
type Rule string

// The rules that Verify checks.
const (
	UsesAgree    Rule = "edges and uses agree"
	NamesDiffer  Rule = "names are unique"
	InputsExist  Rule = "inputs exist"
	NoCycle      Rule = "only loops have cycles"
	TypesAgree   Rule = "types agree"
	ResultsBound Rule = "results are bound"
)

// Fault is a breach of a rule.
type Fault struct {
	Rule Rule
	Body *Body
	// Detail says where and how, on one line.
	Detail string
}

func (f Fault) Error() string {
	if f.Body.Function != nil {
		return escape.Sprintf("in function %s: ", f.Body.Name()) + f.Detail
	}
	return f.Detail
}

// Faults is what is wrong with a graph.
type Faults []Fault

// Since returns the faults that an edit caused, given the faults from before the edit. An edit may
// move an old fault to other nodes, so Since ignores any rule that the same body already broke.
func (faults Faults) Since(before Faults) Faults {
	broken := map[Fault]bool{}
	for _, f := range before {
		broken[Fault{Rule: f.Rule, Body: f.Body}] = true
	}
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return broken[Fault{Rule: f.Rule, Body: f.Body}] })
}

// Verify returns what is wrong with the graph as it is now, as far as it knows the ops.
func (g *Graph) Verify() (faults Faults) {
	for _, body := range g.Bodies {
		faults = append(faults, body.verify()...)
	}
	return faults
}

type verifier struct {
	*Body
	faults Faults
}

func (v *verifier) report(rule Rule, format string, args ...any) {
	v.faults = append(v.faults, Fault{rule, v.Body, escape.Sprintf(format, args...)})
}

func (b *Body) verify() Faults {
	v := &verifier{Body: b}
	if b.Function != nil && b.graph.functions[b.Name()] != b {
		v.report(NamesDiffer, "another function has its name")
	}
	for _, n := range v.linked().nodes {
		switch {
		case n.Exists():
			if v.links.byName[n.Name()] != n {
				v.report(NamesDiffer, "two nodes are named %s", n.Name())
			}
			v.verifyOutputs(n)
			v.verifyInputs(n)
		case n.UseCount() > 0:
			v.report(InputsExist, "node %s is used, but is not there", n.Name())
		}
	}
	v.verifyResults()
	if v.verifyUses() {
		v.verifyOrder()
	}
	return v.faults
}

func (v *verifier) verifyOutputs(n *Node) {
	def := n.Definition()
	for _, output := range n.outputs {
		switch index := output.Index(); {
		case len(output.uses) == 0, output.IsWholeList() && v.Function != nil && def == nil:
		case def != nil && (index < 0 || index >= n.countOf(def, def.GetOutputArg())):
			v.report(InputsExist, "%s is used, but %s has no such output", output.Name(), n.Op())
		case n.state == present && (v.Function != nil) != (output.port.name != ""):
			v.report(InputsExist, "%s is not how this body names an output of %s", output.Name(), n.Op())
		}
	}
}

func (v *verifier) verifyInputs(n *Node) {
	def := n.Definition()
	if def == nil || slices.ContainsFunc(n.inputs, (*Value).IsWholeList) {
		return
	}
	if want := n.countOf(def, def.GetInputArg()); want != unknownLength && want != len(n.inputs) {
		v.report(TypesAgree, "node %s has %d inputs, but %s takes %d", n.Name(), len(n.inputs), n.Op(), want)
		return
	}
	for i, input := range n.inputs {
		v.verifyType(input, n.typeAt(def, def.GetInputArg(), i), "node", n.Name())
	}
}

func (v *verifier) verifyType(value *Value, want tfpb.DataType, kind, user string) {
	if got := value.Type(); got != want && got != tfpb.DataType_DT_INVALID && want != tfpb.DataType_DT_INVALID {
		v.report(TypesAgree, "%s %s takes %s, but %s is %s", kind, user, tensor.TypeName(want), value.Name(), tensor.TypeName(got))
	}
}

func (v *verifier) verifyResults() {
	signature := v.Function.GetSignature()
	if len(signature.GetOutputArg()) != len(v.links.results) || len(signature.GetInputArg()) != len(v.links.args) {
		v.report(UsesAgree, "its signature was changed other than through the graph")
		return
	}
	for i, r := range v.links.results {
		if r.value == nil {
			v.report(ResultsBound, "result %s is not bound", r.name)
		} else {
			v.verifyType(r.value, baseType(signature.GetOutputArg()[i].GetType()), "result", r.name)
		}
	}
	bound := map[string]bool{}
	for _, r := range v.links.controlResults {
		bound[r.name] = true
	}
	for _, name := range signature.GetControlOutput() {
		if !bound[name] {
			v.report(ResultsBound, "control result %s is not bound", name)
		}
	}
}

// verifyUses reports whether the body's use lists hold each of its edges, and nothing else.
func (v *verifier) verifyUses() (agree bool) {
	type edge struct {
		from  *Node
		value *Value
		use   Use
	}
	balance := map[edge]int{}
	for _, n := range v.links.nodes {
		for i, input := range n.inputs {
			balance[edge{input.node, input, Use{Kind: Read, Node: n, Index: i}}]++
		}
		for _, before := range n.controls {
			balance[edge{before, nil, Use{Kind: Awaited, Node: n}}]++
		}
		for _, output := range n.outputs {
			for _, use := range output.uses {
				balance[edge{n, output, use}]--
			}
		}
		for _, use := range n.waits {
			balance[edge{n, nil, use}]--
		}
	}
	for i, r := range v.links.results {
		if r.value != nil {
			balance[edge{r.value.node, r.value, Use{Kind: Returned, Index: i}}]++
		}
	}
	for i, r := range v.links.controlResults {
		balance[edge{r.node, nil, Use{Kind: Required, Index: i}}]++
	}
	var names []string
	for e, count := range balance {
		if count != 0 {
			names = append(names, e.from.Name())
		}
	}
	if len(names) > 0 {
		v.report(UsesAgree, "the uses of node %s are not this body's edges from it", slices.Min(names))
	}
	return len(names) == 0
}

func (v *verifier) verifyOrder() {
	taken := make([]bool, v.IDs())
	for _, n := range v.ordered() {
		taken[n.id] = true
	}
	if i := slices.Index(taken, false); i >= 0 {
		v.report(NoCycle, "node %s is in a cycle, or after one", v.links.nodes[i].Name())
	}
}
