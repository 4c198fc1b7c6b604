package pass

// writeDefaults restores attributes that saving stripped for having their defaults, where the default has since changed.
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
