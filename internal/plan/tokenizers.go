package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/tokenizer"
)

// joinTokenizers has the rewrite of Wordpiece take in the rest of each BertTokenizer, if our kernels would serve all of it.
func (p *planner) joinTokenizers() {
	_, rewritten := p.Passes.Splice[tokenizer.Wordpiece]
	notOurs := func(name string) bool {
		s := p.served[name]
		return s != nil && (s.form == nil || p.world.isOthers(name))
	}
	if !rewritten || p.served[tokenizer.Split] == nil || slices.ContainsFunc(tokenizer.Replaced, notOurs) {
		return
	}
	p.Passes.JoinTokenizers = true
	p.want(tokenizer.Added...)
}

// JoinedTokenizers describes that rewrite. Only the pass can tell whether it applies.
func JoinedTokenizers() Rewrite {
	return Rewrite{
		Ops: slices.Clone(tokenizer.Replaced), Change: "gave each BertTokenizer one kernel",
		Reason: "its vocabulary is fixed, so the results are the same, and each call into Go takes time", Optional: true,
	}
}

func (p *planner) servesJoinedTokenizers(s *served) bool {
	return p.Passes.JoinTokenizers && slices.Contains(tokenizer.Added, s.name)
}
