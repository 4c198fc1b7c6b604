package text

import (
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/text/normalize"
	"github.com/opbridge-go/opbridge/internal/op/text/ucd"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

var normalForms = []string{"NFC", "NFD", "NFKC", "nfkd"}

// allNormalizers is a graph of CaseFoldUTF8 and each form of NormalizeUTF8.
func allNormalizers(g *graph) []string {
	texts := g.feed(vector(""))
	outputs := g.op("CaseFoldUTF8", nil, texts)
	for _, form := range normalForms {
		outputs = append(outputs, g.op("NormalizeUTF8", attrs{"normalization_form": form}, texts)...)
	}
	return outputs
}

// interactingChars holds the characters that decompose, reorder, combine or are dropped, with a few of Hangul's syllables.
var interactingChars = sync.OnceValue(func() []rune {
	combines := map[rune]bool{}
	for c := range ucd.Compositions() {
		combines[c.First], combines[c.Second] = true, true
	}
	return slices.DeleteFunc(slices.Clone(everyChar()), func(char rune) bool {
		isHangul := 0x1100 <= char && char < 0x1200 || 0xac00 <= char && char < 0xac00+56
		isDropped := ucd.Folded(char) == "" && char < 0xe0080
		return !isHangul && !isDropped && !combines[char] && ucd.CombiningClass(char) == 0 && ucd.Compatible(char) == string(char)
	})
})

// trickyText is mostly characters that change or combine, with some runs of more than 30 marks.
func trickyText() *rapid.Generator[string] {
	spell := func(char rune) string { return string(char) }
	marks := rapid.SampledFrom([]rune("\u0301\u0302\u0304\u0307\u0308\u031b\u0323\u0327\u0334\u0338\u0340\u0344\u0345\u05b0\u0f73\u3099\uff9e"))
	parts := rapid.SampledFrom([]rune("aeoAUs<\u00e2\u00fc\u01d5\u03b1\u0399\u1f80\u304b\uff76\u09c7\u09be\u0dd9\u0dcf\u0dca\u00ad\u034f\U00010041\U00011131\U00011127"))
	jamo := rapid.SampledFrom([]rune("\u1100\u1161\u11a7\u11a8\uac00\uac01\u3131\u314f\u3133\u3200\u326e"))
	return textOf(rapid.OneOf(
		rapid.Map(marks, spell), rapid.Map(parts, spell), rapid.StringOfN(jamo, 1, 4, -1), rapid.StringOfN(marks, 0, 40, -1),
		rapid.Map(rapid.SampledFrom(interactingChars()), spell), validPiece, invalidPiece,
	))
}

func TestNormalizingText(t *testing.T) {
	p, text := startBoth(t, allNormalizers), trickyText()
	rapid.Check(t, func(t *rapid.T) {
		p.agree(t, drawTensor(t, text, rapid.SliceOfN(rapid.IntRange(0, 4), 0, 3).Draw(t, "shape")...))
	})
}

// New in Unicode 16 are vowel signs that combine both with what precedes them and with what follows.
func TestRunsOfVowelSignsThatCombineBothWays(t *testing.T) {
	var texts []string
	var picks []int32
	var rows [][]int64
	for _, signs := range []string{
		"\U0001138b\U000113b8\U000113c2\U000113c5\U000113c7\U000113c8\U000113c9\u0334",
		"\U0001611e\U0001611f\U00016120\U00016121\U00016122\U00016123\U00016126\U00016129",
		"\U00016d63\U00016d67\U00016d68\U00016d69\U00016d6a\u0301\u00ad\u0340",
	} {
		chars := []rune(signs)
		for i := range 8 * 8 * 8 * 8 {
			text := string([]rune{chars[i%8], chars[i>>3%8], chars[i>>6%8], chars[i>>9]})
			texts, picks, rows = append(texts, text), append(picks, int32(len(picks))), append(rows, everyOffset(text))
		}
	}
	startBoth(t, allNormalizers).agree(t, vector(texts...))
	offsets, splits := ragged(rows, int64Type)
	for _, form := range normalForms {
		startBoth(t, sourceOffsets(form, splits)).agree(t, vector(texts...), shaped(vector(picks...), len(picks), 1), offsets, splits)
	}
}

func TestAnUnknownFormFails(t *testing.T) {
	_, err := agreeOrFail(t, oneNode("NormalizeUTF8", attrs{"normalization_form": "NFX"}, vector("a")))
	require.ErrorContains(t, err, "NFX")
}

// sourceOffsets is a graph that normalizes texts, picks some of their maps, and looks up rows of offsets in those.
func sourceOffsets(form string, splits tensor.Tensor) builder {
	return func(g *graph) []string {
		out := g.op("NormalizeUTF8WithOffsetsMap", attrs{"normalization_form": form}, g.feed(vector("")))
		maps := g.op("GatherNd", attrs{"Tparams": variantType, "Tindices": int32Type}, out[1], g.feed(vector[int32]()))[0]
		return append(g.op("FindSourceOffsets", attrs{"Tsplits": splits.Type}, maps, g.feed(vector[int64]()), g.feed(splits)), out[0])
	}
}

// everyOffset returns the offsets from before a text's normal form to past its end.
func everyOffset(text string) (offsets []int64) {
	decomposed, _ := normalize.NFKD.Append(nil, text, nil)
	for offset := range len(decomposed) + len(text) + 3 {
		offsets = append(offsets, int64(offset-1))
	}
	return offsets
}

func TestSourceOffsets(t *testing.T) {
	text := trickyText()
	for i, form := range normalForms {
		splitsType := indexTypes[i%2]
		p := startBoth(t, sourceOffsets(form, ints(splitsType)))
		rapid.Check(t, func(t *rapid.T) {
			texts := drawTensor(t, text, 2, 3)
			var picks []int32
			var rows [][]int64
			for _, pick := range rapid.SliceOfN(rapid.Int32Range(0, 5), 1, 6).Draw(t, "picks") {
				picks = append(picks, pick/3, pick%3)
				rows = append(rows, append(everyOffset(texts.Strings[pick]), math.MaxInt64, 1<<32+1))
			}
			maps := len(rows)
			// An empty row takes no map, and any other extra one is an error.
			rows = slices.Insert(rows, 0, rapid.SampledFrom([][][]int64{nil, nil, {{}}, {{0}}}).Draw(t, "extra")...)
			offsets, splits := ragged(rows, splitsType)
			_, _ = p.agreeOrFail(t, texts, shaped(vector(picks...), maps, 2), offsets, splits)
		})
	}
}

// Whether a mark after a character is part of its change depends on what the character could combine with.
func TestSourceOffsetsAroundEveryInteractingCharacter(t *testing.T) {
	var texts []string
	var picks []int32
	var rows [][]int64
	for i, char := range interactingChars() {
		text := string(char) + "\u0315\u0316 " + string(char) + "\u0340 e" + string(char)
		texts, picks, rows = append(texts, text), append(picks, int32(i)), append(rows, everyOffset(text))
	}
	offsets, splits := ragged(rows, int64Type)
	for _, form := range normalForms {
		startBoth(t, sourceOffsets(form, splits)).agree(t, vector(texts...), shaped(vector(picks...), len(picks), 1), offsets, splits)
	}
}

// The vendor's FindSourceOffsets crashes when it has no offsets.
func TestOffsetsMapsOfNoTexts(t *testing.T) {
	splits := vector[int64](0)
	results, err := startBoth(t, sourceOffsets("NFC", splits)).ours.run(vector[string](), shaped(vector[int32](), 0, 1), vector[int64](), splits)
	require.NoError(t, err)
	require.Equal(t, []int64{0}, results[0].Shape)
}

func TestNormalizingLongTexts(t *testing.T) {
	startBoth(t, allNormalizers).agree(t, vector(strings.Repeat("Ca\u0301f\u00e9 \ufdfa \ud55c", 50_000), "a"+strings.Repeat("\u0301", 500_000)))
}
