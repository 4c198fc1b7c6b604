package plan

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/tokenizer"
	"github.com/opbridge-go/opbridge/internal/op/builder"
)

func TestTokenizersAreJoinedOnlyIfOurKernelsWouldServeThem(t *testing.T) {
	whole := []string{tokenizer.CaseFold, tokenizer.Split, tokenizer.Wordpiece}
	for name, test := range map[string]struct {
		ops, inLibrary []string
		joins          bool
	}{
		"all ours":               {whole, nil, true},
		"all a library's":        {whole, whole, false},
		"a library's normaliser": {whole, whole[:1], false},
		"no split":               {whole[2:], nil, false},
		"no Wordpiece":           {whole[:2], nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetting(t)
			inGo := s.Ops["TFText>Fold"]
			for _, op := range slices.Concat(whole[:2], tokenizer.Added) {
				s.offers(inGo.Family, op, "", func(def *builder.Def) { def.Compose, def.Kernel = nil, inGo.NewKernel })
			}
			s.offers(inGo.Family, tokenizer.Wordpiece, inGo.Name(), func(def *builder.Def) { def.RewriteOnly = true })
			for _, op := range test.inLibrary {
				s.Given = append(s.Given, s.library(op+".so", s.Ops[op].Def))
			}
			p := s.make(Request{Required: true, Model: s.model(chain(test.ops...))})
			require.Empty(t, p.Problems)
			require.Equal(t, test.joins, p.Passes.JoinTokenizers)
			for _, op := range tokenizer.Added {
				require.Equal(t, test.joins, slices.ContainsFunc(p.Go, func(added GoOp) bool { return added.Name == op }), op)
			}
		})
	}
}
