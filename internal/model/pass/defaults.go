package pass

// writeDefaults spells out attributes that saving stripped, since their defaults have changed.
func writeDefaults(r *run) error {
	for node := range r.graph.Nodes() {
		for name, value := range r.Defaults[node.Op()] {
			if node.Attr(name) == nil {
				node.SetAttr(name, value)
			}
		}
	}
	return nil
}
