package weights

import (
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// If the scale and the variance of a batch norm are both Const, TensorFlow rewrites it as arithmetic that
// broadcasts. It then accepts inputs that the original model refused, such as grey images in place of
// colour. So where those two come from variables they become graph.Weight nodes, however small they are.

// isNormFactor reports whether a use is the scale or the variance of a batch norm that is not training.
func isNormFactor(use graph.Use) bool {
	const scale, variance = 1, 4
	return use.Kind == graph.Read && (use.Index == scale || use.Index == variance) &&
		strings.HasPrefix(use.Node.Op(), "FusedBatchNorm") && !use.Node.IsTraining()
}

// feedsNormFactors reports, by node ID, whether such a scale or variance is computed from the node.
func feedsNormFactors(main *graph.Body) []bool {
	var factors []*graph.Node
	for _, n := range main.Nodes() {
		for i, input := range n.Inputs() {
			if isNormFactor(graph.Use{Kind: graph.Read, Node: n, Index: i}) {
				factors = append(factors, input.Node())
			}
		}
	}
	return main.Upstream(factors, nil)
}
