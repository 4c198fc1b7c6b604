package pass

import "github.com/opbridge-go/opbridge/internal/model/mend"

// mendExport writes into the graph what only Python's loader would work out.
func mendExport(r *run) error {
	mend.Apply(r.graph)
	return nil
}
