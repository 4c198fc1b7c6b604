package pass

import (
	"maps"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// writeDefaults spells out attributes that saving stripped, since their defaults have changed.
func writeDefaults(r *run) error {
	for _, node := range r.graph.Defs() {
		if defaults := r.Defaults[node.GetOp()]; defaults != nil {
			attrs := map[string]*tfpb.AttrValue(maps.Clone(defaults))
			maps.Copy(attrs, node.GetAttr())
			node.Attr = attrs
		}
	}
	return nil
}
