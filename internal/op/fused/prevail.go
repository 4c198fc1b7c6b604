package fused

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

// workless lists the stock ops that compute nothing, or only sizes.
var workless = strings.Fields(`Assert Assign Const EnsureShape ExpandDims Identity IdentityN NoOp Pack Placeholder
	Reshape RestoreV2 Shape Squeeze StridedSlice VariableV2`)

// Prevail reports whether fused ops do most of a graph's work, given how many nodes it has of each op. A fused op uses
// every core by itself, so such a graph gains nothing from running its nodes in parallel.
func Prevail(counts map[string]int) bool {
	ours, others := 0, 0
	for op, count := range counts {
		if own := catalog.Lookup(op); own != nil && own.Family == Family {
			ours += count
		} else if !slices.Contains(workless, op) {
			others += count
		}
	}
	return ours > 0 && others <= 2*ours
}
