package pass

import "github.com/opbridge-go/opbridge/internal/model/tokenizer"

// joinTokenizers replaces tokenizers with our kernel. When optimising it marks them for a later
// load to replace, since the optimised model may run elsewhere, with tensorflow-text's own ops.
func joinTokenizers(r *run) error {
	if r.Fuse {
		tokenizer.Mark(r.graph)
	}
	if r.JoinTokenizers {
		r.Joined = tokenizer.Join(r.graph)
	}
	return nil
}
