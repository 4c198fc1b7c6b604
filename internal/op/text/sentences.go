package text

import (
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text/sentence"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func init() {
	outputs := []string{
		"fragment_start: int64", "fragment_end: int64", "fragment_properties: int64", "terminal_punc_token: int64", "output_row_lengths: int64",
	}
	shapes := []string{"?", "?", "?", "?", "?"}
	define(builder.Def{
		Name:    "SentenceFragments",
		Inputs:  []string{"row_lengths: int64", "token_start: int64", "token_end: int64", "token_word: string", "token_properties: int64"},
		Outputs: outputs,
		// The last three have no effect, here or in tensorflow-text.
		Attrs: []string{
			"input_encoding: string", "errors: {'strict', 'replace', 'ignore'} = 'replace'",
			"replacement_char: int = 65533", "replace_control_characters: bool = false",
		},
		Shapes: shapes,
		Kernel: newFragmentsOfWords,
	})
	define(builder.Def{
		Name:    "SentenceFragmentsV2",
		Inputs:  []string{"doc: string"},
		Outputs: outputs,
		Shapes:  shapes,
		Kernel: withoutAttrs(func(in []tensor.Tensor) ([]tensor.Tensor, error) {
			if err := checkRank(in[0], "doc", 1); err != nil {
				return nil, err
			}
			return fragmentRows(len(in[0].Strings), func(row int) iter.Seq[sentence.Fragment] { return sentence.InText(in[0].Strings[row]) })
		}),
	})
}

// Bits of token_properties.
const (
	emoticonToken = 0x80
	acronymToken  = 0x100
)

func newFragmentsOfWords(attrs catalog.Attrs) (catalog.KernelFunc, error) {
	if char := attrs["replacement_char"].GetI(); char < 0 || char > utf8.MaxRune {
		return nil, fmt.Errorf("replacement_char is %d, which is not a code point", char)
	}
	onlyChar, err := sentence.OnlyChar(string(attrs["input_encoding"].GetS()))
	if err != nil {
		return nil, fmt.Errorf("input_encoding: %w", err)
	}
	return func(in []tensor.Tensor) ([]tensor.Tensor, error) {
		tokens, properties := in[3].Strings, ints(in[4])
		if in[1].Len() != len(tokens) || in[2].Len() != len(tokens) || len(properties) < len(tokens) {
			return nil, fmt.Errorf("token_start, token_end and token_properties must each have an element for each of %d tokens", len(tokens))
		}
		splits, err := splitsFromLengths(ints(in[0]), len(tokens))
		if err != nil {
			return nil, err
		}
		words := make([]sentence.Word, len(tokens))
		for i, token := range tokens {
			if token == "" {
				return nil, fmt.Errorf("token %d is empty; leave such tokens out", i)
			}
			words[i] = sentence.NewWord(token, onlyChar(token), properties[i]&acronymToken != 0, properties[i]&emoticonToken != 0)
		}
		return fragmentRows(len(splits)-1, func(row int) iter.Seq[sentence.Fragment] {
			return sentence.InWords(words[splits[row]:splits[row+1]])
		})
	}, nil
}

func splitsFromLengths(lengths []int, count int) ([]int, error) {
	splits, valid := make([]int, len(lengths)+1), true
	for i, length := range lengths {
		splits[i+1], valid = splits[i]+length, valid && 0 <= length && length <= count
	}
	if !valid || splits[len(lengths)] != count {
		return nil, fmt.Errorf("row_lengths must not be negative, and must add up to the %d tokens", count)
	}
	return splits, nil
}

func fragmentRows(rows int, fragmentsOf func(row int) iter.Seq[sentence.Fragment]) (_ []tensor.Tensor, err error) {
	var fragments []sentence.Fragment
	lengths := make([]int, rows)
	for row := range rows {
		for fragment := range fragmentsOf(row) {
			fragments, err = memory.Grow(fragments, 1)
			if err != nil {
				return nil, err
			}
			fragments = append(fragments, fragment)
			lengths[row]++
		}
	}
	return []tensor.Tensor{
		column(fragments, func(f sentence.Fragment) int64 { return int64(f.Start) }),
		column(fragments, func(f sentence.Fragment) int64 { return int64(f.End) }),
		column(fragments, func(f sentence.Fragment) int64 { return int64(f.Properties) }),
		column(fragments, func(f sentence.Fragment) int64 { return int64(f.Terminal) }),
		intVector(int64Type, lengths),
	}, nil
}
