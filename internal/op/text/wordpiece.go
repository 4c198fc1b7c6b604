package text

import (
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text/wordpiece"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// The vocabulary is a lookup table, which Go cannot reach. So the op is a wordpiece.Search whose steps are Go ops, with
// a stock look-up before each.
const (
	startWordpieceOp    = "Opbridge>StartWordpiece"
	continueWordpieceOp = "Opbridge>ContinueWordpiece"
	finishWordpieceOp   = "Opbridge>FinishWordpiece"
)

var wordpieceAttrs = []string{
	"suffix_indicator: string",
	"max_bytes_per_word: int",
	"max_chars_per_token: int = 0",
	"use_unknown_token: bool",
	"unknown_token: string",
	"split_unknown_characters: bool = false",
	"output_row_partition_type: {'row_lengths', 'row_splits'} = 'row_lengths'",
}

func init() {
	results := []string{"output_values: string", "output_row_lengths: int64", "start_values: int64", "limit_values: int64"}
	round := []string{"new_cuts: int32", "candidates: string", "more_rounds: bool"}
	answers := []string{"searched: string", "cuts: int32", "candidate_ids: int64"}
	define(builder.Def{
		Name:     "WordpieceTokenizeWithOffsets",
		Inputs:   []string{"input_values: string", "vocab_lookup_table: resource"},
		Outputs:  results,
		Attrs:    wordpieceAttrs,
		Ranks:    map[string]int{"input_values": 1, "vocab_lookup_table": 0},
		Shapes:   []string{"?", "?", "?", "?"},
		Stateful: true,
		Compose:  composeWordpiece,
	})
	define(builder.Def{
		Name:    startWordpieceOp,
		Inputs:  []string{"words: string", "word_ids: int64"},
		Outputs: slices.Concat(round, []string{"searched: string", "indexes: int32"}),
		Attrs:   wordpieceAttrs,
		Shapes:  []string{"?", "?", "", "?", "?"},
		Kernel:  withWordpieceAttrs(wordpieceKernel.start),
	})
	define(builder.Def{
		Name:    continueWordpieceOp,
		Inputs:  answers,
		Outputs: round,
		Attrs:   wordpieceAttrs,
		Shapes:  []string{"?", "?", ""},
		Kernel:  withWordpieceAttrs(wordpieceKernel.resume),
	})
	define(builder.Def{
		Name:    finishWordpieceOp,
		Inputs:  slices.Concat(answers, []string{"words: string", "indexes: int32"}),
		Outputs: results,
		Attrs:   wordpieceAttrs,
		Shapes:  []string{"?", "?", "?", "?"},
		Kernel:  withWordpieceAttrs(wordpieceKernel.finish),
	})
}

func composeWordpiece(g *builder.Graph, in []builder.Value) []builder.Value {
	words, table := in[0], in[1]
	find := func(keys builder.Value) builder.Value {
		return g.Op("LookupTableFindV2", table, keys, g.Const(builder.Int64, wordpiece.Missing))
	}
	step := func(op string, args ...any) []builder.Value {
		for _, attr := range wordpieceAttrs {
			name, _, _ := strings.Cut(attr, ":")
			args = append(args, g.Pass(name))
		}
		return g.Outputs(op, args...)
	}
	// An empty word has no pieces, and a dense hash table may refuse to look for it.
	started := step(startWordpieceOp, words, find(words.Equals("").Choose("an empty word", words)))
	round, searched, indexes := started[:3], started[3], started[4]

	const cuts, candidates, moreRounds = 0, 1, 2
	round = g.While(round,
		func(round []builder.Value) builder.Value { return round[moreRounds] },
		func(round []builder.Value) []builder.Value {
			return step(continueWordpieceOp, searched, round[cuts], find(round[candidates]))
		})
	return step(finishWordpieceOp, searched, round[cuts], find(round[candidates]), words, indexes)
}

type wordpieceKernel struct {
	options      *wordpiece.Options
	givesLengths bool
}

func newWordpieceKernel(attrs catalog.Attrs) wordpieceKernel {
	options := &wordpiece.Options{
		Spelling: wordpiece.Spelling{
			SuffixIndicator: string(attrs["suffix_indicator"].GetS()),
			UnknownToken:    string(attrs["unknown_token"].GetS()),
		},
		MaxBytesPerWord:        int(attrs["max_bytes_per_word"].GetI()),
		MaxCharsPerPiece:       int(attrs["max_chars_per_token"].GetI()),
		UseUnknownToken:        attrs["use_unknown_token"].GetB(),
		SplitUnknownCharacters: attrs["split_unknown_characters"].GetB(),
	}
	return wordpieceKernel{options, string(attrs["output_row_partition_type"].GetS()) == "row_lengths"}
}

func withWordpieceAttrs(step func(wordpieceKernel, []tensor.Tensor) ([]tensor.Tensor, error),
) func(catalog.Attrs) (catalog.KernelFunc, error) {
	return func(attrs catalog.Attrs) (catalog.KernelFunc, error) {
		k := newWordpieceKernel(attrs)
		return func(in []tensor.Tensor) ([]tensor.Tensor, error) { return step(k, in) }, nil
	}
}

func (k wordpieceKernel) start(in []tensor.Tensor) ([]tensor.Tensor, error) {
	search, indexes, err := wordpiece.NewSearch(k.options, in[0].Strings, elements[int64](in[1]))
	if err != nil {
		return nil, err
	}
	round, err := nextRound(search)
	return append(round, stringVector(search.Words), vector(indexes)), err
}

func (k wordpieceKernel) resume(in []tensor.Tensor) ([]tensor.Tensor, error) {
	search, err := k.endRound(in)
	if err != nil {
		return nil, err
	}
	return nextRound(search)
}

func (k wordpieceKernel) finish(in []tensor.Tensor) ([]tensor.Tensor, error) {
	search, err := k.endRound(in)
	if err != nil {
		return nil, err
	}
	rows, err := search.Rows(in[3].Strings, elements[int32](in[4]))
	if err != nil {
		return nil, err
	}
	return k.results(rows)
}

// results returns the outputs of WordpieceTokenizeWithOffsets.
func (k wordpieceKernel) results(parts ...*wordpiece.Rows) ([]tensor.Tensor, error) {
	c, err := k.options.Spell(parts, false)
	if err != nil {
		return nil, err
	}
	partition := c.Splits
	if k.givesLengths {
		partition = partition[:len(partition)-1]
		for i := range partition {
			partition[i] = c.Splits[i+1] - c.Splits[i]
		}
	}
	return []tensor.Tensor{pooledStrings(c.Strings), pooledInts(partition), pooledInts(c.Starts), pooledInts(c.Ends)}, nil
}

func (k wordpieceKernel) endRound(in []tensor.Tensor) (*wordpiece.Search, error) {
	search, err := wordpiece.ResumeSearch(k.options, in[0].Strings, elements[int32](in[1]))
	if err != nil {
		return nil, err
	}
	return search, search.Advance(elements[int64](in[2]))
}

func nextRound(search *wordpiece.Search) ([]tensor.Tensor, error) {
	candidates, last, err := search.Candidates()
	more := vector([]bool{!last})
	more.Shape = nil
	return []tensor.Tensor{vector(search.Cuts), pooledStrings(candidates), more}, err
}
