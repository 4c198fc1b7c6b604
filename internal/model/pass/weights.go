package pass

import "github.com/opbridge-go/opbridge/internal/model/weights"

// The passes of package weights.
const (
	Inline Name = "inline"
	Freeze Name = "freeze"
	Settle Name = "settle weights"
	Unpack Name = "unpack weights"
)

func inlineCalls(r *run) error {
	weights.Inline(r.graph)
	return nil
}

func freeze(r *run) error {
	err := r.Weights.Freeze(r.ctx, r.graph)
	r.unfused = r.graph.Ops()
	return err
}

func settle(r *run) error { return r.Weights.Settle(r.ctx, r.graph) }

func unpack(r *run) error {
	if err := r.Weights.Freeze(r.ctx, r.graph); err != nil {
		return err
	}
	return settle(r)
}
