package signature

import (
	"cmp"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Examples is how a signature parses an input of serialized tf.Examples.
type Examples struct {
	// Features are sorted by name.
	Features []example.Feature
	// Single says that the input must be a scalar, whatever shape the signature gives it.
	Single bool
}

// findExamples fills in each signature's Examples. It skips the cost of linking the graph unless that has a parsing op.
func findExamples(g *graph.Graph, signatures map[string]*Signature) {
	var t *tracer
	var constants graph.Constants
	for _, s := range signatures {
		var needed []bool
		for name, input := range s.GetInputs() {
			if typeOf(input) != tfpb.DataType_DT_STRING || input.GetName() == "" {
				continue
			}
			if t == nil && !hasParser(g) {
				return
			} else if t == nil {
				t = &tracer{args: map[*graph.Value]reach{}, needed: map[*graph.Body][]bool{}}
			}
			if needed == nil {
				needed, s.Examples = s.neededIn(g.Main()), map[string]Examples{}
			}
			if v := g.Main().Value(input.GetName()); v != nil {
				if found := examplesOf(t.follow(v, needed).parsers, &constants); found.Features != nil {
					s.Examples[name] = found
				}
			}
		}
	}
}

func hasParser(g *graph.Graph) bool {
	for _, node := range g.Defs() {
		if parserOps[node.GetOp()] != nil {
			return true
		}
	}
	return false
}

// neededIn reports, by node ID, which nodes a call of s runs. Only those count, since
// TensorFlow 1 signatures may share an input and parse it differently.
func (s *Signature) neededIn(main *graph.Body) []bool {
	var roots []*graph.Node
	for _, name := range slices.Concat(graph.TensorNames(s.GetOutputs()), s.Targets) {
		roots = append(roots, main.Node(name))
	}
	fed := map[*graph.Value]bool{}
	for _, name := range graph.TensorNames(s.GetInputs()) {
		fed[main.Value(name)] = true
	}
	return main.Upstream(roots, fed)
}

// reading is one parser's demands on a feature.
type reading struct {
	example.Feature
	// always says that the parser sees every example.
	always bool
}

// examplesOf joins what several parsers read.
func examplesOf(parsers map[*graph.Node]route, constants *graph.Constants) (found Examples) {
	type key struct {
		name     string
		sequence bool
	}
	var keys []key
	readings := map[key][]reading{}
	for _, node := range slices.SortedFunc(maps.Keys(parsers), func(a, b *graph.Node) int {
		return cmp.Or(a.Body().ID-b.Body().ID, a.ID()-b.ID())
	}) {
		p := parser{node, constants}
		found.Single = found.Single || parsers[node] == unchanged && p.takesScalar()
		for _, f := range parserOps[node.Op()](p) {
			k := key{f.Name, f.Sequence}
			if readings[k] == nil {
				keys = append(keys, k)
			}
			readings[k] = append(readings[k], reading{f, parsers[node] != partial})
		}
	}
	slices.SortStableFunc(keys, func(a, b key) int { return cmp.Compare(a.name, b.name) })
	for _, k := range keys {
		found.Features = append(found.Features, join(readings[k], len(parsers)))
	}
	return found
}

// join returns what every example must satisfy for one feature. A parser that sees all examples imposes
// all its demands. Parsers that see only some, as in two branches, impose only those that they agree on.
func join(readings []reading, parsers int) example.Feature {
	if certain := slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return !r.always }); len(certain) > 0 {
		joined := certain[0].Feature
		for _, r := range certain[1:] {
			optional := joined.Optional && r.Optional
			if _, fixed := example.Count(r.Shape); fixed {
				joined = r.Feature
			}
			joined.Optional = optional
		}
		return joined
	}
	joined := readings[0].Feature
	joined.Optional = len(readings) < parsers
	for _, r := range readings {
		joined.Optional = joined.Optional || r.Optional
		if r.Type != joined.Type {
			joined.Type = ""
		}
		if !slices.Equal(r.Shape, joined.Shape) {
			joined.Shape = []int64{-1}
		}
	}
	return joined
}
