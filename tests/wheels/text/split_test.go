package text

import (
	"math"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func TestWhitespaceInText(t *testing.T) {
	p := startBoth(t, oneNode("TFText>WhitespaceTokenizeWithOffsetsV2", nil, vector(""), scalar("")))
	unicodeSpaces := make([]byte, 0x3000/8+1)
	for char := range rune(0x3000 + 1) {
		if unicode.IsSpace(char) {
			unicodeSpaces[char/8] |= 1 << (char % 8)
		}
	}
	spaces := rapid.OneOf(rapid.Just(unicodeSpaces), rapid.SliceOfN(rapid.Byte(), 0, 40))
	rapid.Check(t, func(t *rapid.T) {
		p.agree(t, vector(batchOf(anyText).Draw(t, "texts")...), scalar(string(spaces.Draw(t, "spaces"))))
	})
}

func TestSplittingCodePoints(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) []rune {
		text := []rune(validText.Draw(t, "text"))
		strays := rapid.SliceOfN(rapid.SampledFrom([]rune{-1, 0x378, 0xd800, 0xe000, 0x10ffff, 0x110000}), 0, 3).Draw(t, "strays")
		return slices.Insert(text, rapid.IntRange(0, len(text)).Draw(t, "at"), strays...)
	})
	for _, splitsType := range indexTypes {
		none := []tensor.Tensor{vector[rune](), ints(splitsType, 0)}
		pairs := []pair{
			startBoth(t, oneNode("WhitespaceTokenizeWithOffsets", attrs{"Tsplits": splitsType}, none...)),
			startBoth(t, oneNode("UnicodeScriptTokenizeWithOffsets", attrs{"Tsplits": splitsType}, none...)),
			startBoth(t, oneNode("UnicodeScriptTokenizeWithOffsets", attrs{"Tsplits": splitsType, "keep_whitespace": true}, none...)),
		}
		rapid.Check(t, func(t *rapid.T) {
			// The vendor's whitespace splitter crashes on a batch with no token.
			values, splits := ragged(append(batchOf(text).Draw(t, "texts"), []rune("a")), splitsType)
			for _, p := range pairs {
				p.agree(t, values, splits)
			}
		})
	}
}

func TestSplittingIntoBytes(t *testing.T) {
	p := startBoth(t, oneNode("TFText>ByteSplitWithOffsets", nil, vector("")))
	rapid.Check(t, func(t *rapid.T) { p.agree(t, vector(batchOf(anyText).Draw(t, "texts")...)) })
}

func TestSplittingByOffsets(t *testing.T) {
	p := startBoth(t, oneNode("TFText>ByteSplitByOffsets", nil, vector(""), vector[int32](), vector[int32](), vector[int64]()))
	rapid.Check(t, func(t *rapid.T) {
		texts := batchOf(anyText).Draw(t, "texts")
		slack := int32(rapid.IntRange(0, 1).Draw(t, "slack"))
		starts, ends := make([][]int32, len(texts)), make([][]int32, len(texts))
		for i, text := range texts {
			starts[i] = batchOf(rapid.Int32Range(-slack, int32(len(text)))).Draw(t, "starts")
			for _, start := range starts[i] {
				ends[i] = append(ends[i], rapid.Int32Range(start-slack, int32(len(text))+slack).Draw(t, "end"))
			}
		}
		startValues, splits := ragged(starts, int64Type)
		_, err := p.agreeOrFail(t, vector(texts...), startValues, vector(slices.Concat(ends...)...), splits)
		require.False(t, slack == 0 && err != nil, err)
	})
}

// labelledText never ends in mid-character, where the vendor reads past its end.
var labelledText = rapid.Map(anyText, func(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return text + "end"
})

func TestSplittingByLabels(t *testing.T) {
	for _, force := range []bool{false, true} {
		p := startBoth(t, oneNode("SplitMergeTokenizeWithOffsets", attrs{"force_split_at_break_character": force},
			vector(""), vector[int32](), vector[int32]()))
		rapid.Check(t, func(t *rapid.T) {
			texts := batchOf(labelledText).Draw(t, "texts")
			short := rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "short")
			labels := make([][]int32, len(texts))
			for i, text := range texts {
				count := max(labelsFor(text)-short, 0)
				labels[i] = rapid.SliceOfN(rapid.Int32Range(0, 2), count, count+1).Draw(t, "labels")
			}
			values, splits := ragged(labels, int32Type)
			_, err := p.agreeOrFail(t, vector(texts...), values, splits)
			require.False(t, short == 0 && err != nil, err)
		})
	}
}

func TestSplittingByLogits(t *testing.T) {
	p := startBoth(t, oneNode("TokenizerFromLogits", nil, vector(""), vector[float32](), scalar(true)))
	rapid.Check(t, func(t *rapid.T) {
		texts, longest := batchOf(labelledText).Draw(t, "texts"), 0
		for _, text := range texts {
			longest = max(longest, labelsFor(text))
		}
		count := max(longest+rapid.IntRange(-1, 2).Draw(t, "spare"), 0)
		logits := drawTensor(t, rapid.SampledFrom([]float32{0, 1, -1, float32(math.NaN())}), len(texts), count, 2)
		_, err := p.agreeOrFail(t, vector(texts...), logits, scalar(rapid.Bool().Draw(t, "force")))
		require.False(t, count >= longest && err != nil, err)
	})
}

// labelsFor returns a number of labels that is enough for a text, and just enough for a valid one.
func labelsFor(text string) int {
	if utf8.ValidString(text) {
		return utf8.RuneCountInString(text)
	}
	return len(text)
}

func BenchmarkSplitters(b *testing.B) {
	text := strings.Repeat("The quick fox (a local!) said: привет, 日本語 is fun. ", 7)
	texts := vector(slices.Repeat([]string{text}, 64)...)
	codePoints, splits := ragged(slices.Repeat([][]rune{[]rune(text)}, 64), int64Type)
	for op, inputs := range map[string][]tensor.Tensor{
		"TFText>WhitespaceTokenizeWithOffsetsV2": {texts, scalar("\x00\x00\x00\x00\x01")},
		"UnicodeScriptTokenizeWithOffsets":       {codePoints, splits},
		"TFText>ByteSplitWithOffsets":            {texts},
		"SentenceFragmentsV2":                    {texts},
	} {
		p := startBoth(b, oneNode(op, nil, inputs...))
		b.Run(op, func(b *testing.B) { p.benchmark(b) })
	}
}
