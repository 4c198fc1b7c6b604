package pass

import "github.com/opbridge-go/opbridge/internal/model/tokenizer"

// joinTokenizers only marks them in a model that is optimised for any machine, where tensorflow-text may serve its own ops.
func joinTokenizers(r *run) error {
	if r.Fuse {
		tokenizer.Mark(r.graph)
	}
	if r.JoinTokenizers {
		r.Joined = tokenizer.Join(r.graph)
	}
	return nil
}
