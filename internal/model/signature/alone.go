package signature

import (
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// TensorFlow 2 exports a signature as one call of a function, and fetching any output of a
// call computes them all. Fetching an identity of that output computes only what it needs.
// An optimised model has an IdentityN in the call's place, of which the same is true.

// SharedOutputs returns, in order of name, the outputs that come from a call or an
// IdentityN, in signatures that have several outputs.
func SharedOutputs(g *graph.Graph) []*graph.Value {
	shared := map[string]*graph.Value{}
	for _, def := range g.Meta.GetSignatureDef() {
		if len(def.GetOutputs()) < 2 {
			continue
		}
		for _, name := range graph.TensorNames(def.GetOutputs()) {
			if v := g.Main().Value(name); v != nil && (v.Node().IsPlainCall() || v.Node().Op() == "IdentityN") && v.Type() != tfpb.DataType_DT_INVALID {
				shared[name] = v
			}
		}
	}
	var values []*graph.Value
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		values = append(values, shared[name])
	}
	return values
}

// Alone returns the name of the identity that a rewritten copy has for a tensor of SharedOutputs.
func Alone(tensor string) string { return "opbridge_alone/" + strings.ReplaceAll(tensor, ":", "/") }
