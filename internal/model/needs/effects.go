package needs

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Effects returns each signature's effects, by key. lookup gives a runtime's definition of an op, or nil.
func (n *Needs) Effects(lookup func(op string) *tfpb.OpDef) map[string]signature.Effects {
	effects, defs := make([]signature.Effects, len(n.Signatures)), map[string]*tfpb.OpDef{}
	seen := map[[2]any]bool{}
	for _, use := range n.Uses {
		op := use.Op()
		def, known := defs[op]
		if !known {
			if def = n.Recorded[op]; def == nil {
				def = lookup(op)
			}
			defs[op] = def
		}
		entries := use.Runs
		if def == nil || def.GetIsStateful() {
			entries = slices.Concat(entries, use.RunsIfStateful)
		}
		for _, entry := range entries {
			if pair := [2]any{op, entry}; entry != Always && !seen[pair] {
				seen[pair] = true
				effects[entry].Add(op, def)
			}
		}
	}
	byKey := make(map[string]signature.Effects, len(effects))
	for i, key := range n.Signatures {
		byKey[key] = effects[i]
	}
	return byKey
}
