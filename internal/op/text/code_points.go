package text

import (
	"iter"

	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text/split"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// These two take and give code points, which stock ops decode and encode.
func init() {
	def := builder.Def{
		Name:   "WhitespaceTokenizeWithOffsets",
		Inputs: []string{"input_values: int32", "input_splits: Tsplits"},
		Outputs: []string{
			"output_values: int32", "output_values_inner_splits: Tsplits",
			"output_offset_starts: int64", "output_offset_limits: int64", "output_outer_splits: Tsplits",
		},
		Attrs:  []string{"Tsplits: {int32, int64} = DT_INT64"},
		Ranks:  map[string]int{"input_values": 1, "input_splits": 1},
		Shapes: []string{"?", "?", "?", "?", "?"},
		Kernel: withoutAttrs(codePointSplitter(split.AtWhitespace, false)),
	}
	define(def)
	def.Name, def.Attrs = "UnicodeScriptTokenizeWithOffsets", append(def.Attrs, "keep_whitespace: bool = false")
	def.Kernel = func(attrs catalog.Attrs) (catalog.KernelFunc, error) {
		keep := attrs["keep_whitespace"].GetB()
		return codePointSplitter(func(text []rune) iter.Seq2[int, int] { return split.ByScript(text, keep) }, keep), nil
	}
	define(def)
}

func codePointSplitter(tokens func([]rune) iter.Seq2[int, int], keepWhitespace bool) catalog.KernelFunc {
	return func(in []tensor.Tensor) ([]tensor.Tensor, error) {
		splits, err := rowSplits(in[1], "input_splits", in[0].Len())
		if err != nil {
			return nil, err
		}
		// At worst, each code point is a token, with a split and two offsets.
		if err := checkResultSize(in[0].Len(), 4+3*8); err != nil {
			return nil, err
		}
		all := elements[rune](in[0])
		values := make([]rune, 0, len(all))
		var starts, ends []int
		inner, outer := []int{0}, make([]int, len(splits))
		for row := range len(splits) - 1 {
			text := all[splits[row]:splits[row+1]]
			for start, end := range tokens(text) {
				for _, char := range text[start:end] {
					if keepWhitespace || !ucd.IsSpace(char) {
						values = append(values, char)
					}
				}
				inner, starts, ends = append(inner, len(values)), append(starts, start), append(ends, end)
			}
			outer[row+1] = len(starts)
		}
		return []tensor.Tensor{
			vector(values), intVector(in[1].Type, inner),
			intVector(int64Type, starts), intVector(int64Type, ends), intVector(in[1].Type, outer),
		}, nil
	}
}
