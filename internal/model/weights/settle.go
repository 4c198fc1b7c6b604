package weights

import (
	"context"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// Settle does the arithmetic on constants that the fusions have left, and makes the
// restore set the weights that remain. Large tensors are not computed until Write.
func (s *Set) Settle(ctx context.Context, g *graph.Graph) error {
	Simplify(g)
	if !s.canRewrite() {
		return nil // nothing was frozen, so TensorFlow can fold the constants itself
	}
	main := g.Main()
	var folder fold.Folder
	constants, byID := map[*graph.Node]*fold.Constant{}, map[string]*graph.Node{}
	results, normFactors := worthFolding(resultsOf(main, &folder)), map[string]bool{}
	for _, result := range results {
		if slices.ContainsFunc(result.value.Uses(), isNormFactor) {
			normFactors[result.ID()] = true
		}
	}
	for _, result := range results {
		id := result.ID()
		if byID[id] == nil {
			spec := graph.Weight(id, result.Type, result.Shape)
			if !isLarge(result.Constant) && !normFactors[id] {
				value, err := s.value(ctx, result.Constant)
				if err != nil {
					return err
				}
				spec = graph.Const("opbridge_constant", value)
			}
			byID[id] = main.Add(spec)
			constants[byID[id]] = result.Constant
		}
		result.value.ReplaceUses(byID[id].Output(0))
	}
	g.Prune()

	var nodes []*graph.Node
	var keys []string
	for _, n := range main.Nodes() {
		if n.WeightEntry() == "" {
			continue
		}
		c := constants[n]
		if c == nil {
			c = new(fold.Folder).Of(n.Output(0))
		}
		if c == nil {
			continue // the model's own file had the weight attribute on some other node
		}
		key := "opbridge/" + c.ID()
		s.made[key], nodes, keys = c, append(nodes, n), append(keys, key)
		n.SettleWeight()
		if slices.ContainsFunc(n.Uses(), isFused) {
			n.SetDevice(cpu)
		}
	}
	if len(nodes) > 0 {
		addRestore(g, nodes, keys, s.saved != nil)
		g.Prune()
	}
	return nil
}

func isFused(use graph.Use) bool { return strings.HasPrefix(use.Node.Op(), fused.Family.Prefix) }

// result is a constant that is read by a node which is not constant.
type result struct {
	*fold.Constant
	value *graph.Value
}

func resultsOf(main *graph.Body, folder *fold.Folder) (results []result) {
	needsValue := func(use graph.Use) bool {
		return use.Kind == graph.Read && (use.Node.IsNamed() || !fold.MayFold(use.Node) ||
			slices.ContainsFunc(use.Node.Outputs(), func(v *graph.Value) bool { return folder.Of(v) == nil }))
	}
	for _, n := range main.InOrder() {
		for _, v := range n.Outputs() {
			if c := folder.Of(v); c != nil && slices.ContainsFunc(v.Uses(), needsValue) {
				results = append(results, result{c, v})
			}
		}
	}
	return results
}

// worthFolding returns the results to compute ahead of time: those that a fused op reads,
// and others that come from the checkpoint, unless that would store a large weight twice.
func worthFolding(results []result) []result {
	// copies holds how many times over each source would be held, if all were folded.
	copies, seen := map[*fold.Constant]float64{}, map[string]bool{}
	for _, r := range results {
		total := 0
		for _, source := range r.Sources {
			total += source.Len()
		}
		if id := r.ID(); isLarge(r.Constant) && !seen[id] {
			seen[id] = true
			for _, source := range r.Sources {
				copies[source] += float64(r.Len()) / float64(total)
			}
		}
	}
	const once = 1.1
	return slices.DeleteFunc(results, func(r result) bool {
		switch {
		case slices.Contains(r.Sources, r.Constant):
			return true
		case slices.ContainsFunc(r.value.Uses(), isFused):
			return false
		}
		// Skip what comes only from Const nodes, since TensorFlow folds that itself.
		return !slices.ContainsFunc(r.Sources, func(source *fold.Constant) bool { return source.Entry != "" }) ||
			isLarge(r.Constant) && slices.ContainsFunc(r.Sources, func(source *fold.Constant) bool { return isLarge(source) && copies[source] > once })
	})
}
