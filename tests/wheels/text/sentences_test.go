package text

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

var sentencePart = rapid.OneOf(
	rapid.SampledFrom(strings.Fields(`. ! ? ... … 。 ！ ។ ( ) [ ] < > ¿ 、 " '' U.S. A. O. :) :-)) >.< (=^.^=) D:<`)),
	rapid.SampledFrom(strings.Fields(`. ! ... ( ) word`)),
	rapid.OneOf(validPiece, validPiece, invalidPiece),
)

func TestFragmentsOfText(t *testing.T) {
	p := startBoth(t, oneNode("SentenceFragmentsV2", nil, vector("")))
	t.Run("at random", rapid.MakeCheck(func(t *rapid.T) {
		p.agree(t, vector(rapid.SliceOfN(textOf(sentencePart), 0, 30).Draw(t, "texts")...))
	}))
	t.Run("every short emoticon", func(t *testing.T) {
		const signs = `#$%&'()*,-./038:;<=>@BDJOPSTX[\]^_copsux{|}~`
		var texts []string
		for _, a := range signs {
			for _, b := range signs {
				for _, c := range signs {
					texts = append(texts, string([]rune{a, b, c}))
				}
				for _, start := range []string{":-", ":'", ":(", ">:", ";-", "0:", "O:", "3:", "}:", "|;", "0;", ">_", "^<", "^_^", "o_", "(]", "-<", ";-*", ":-))", "(=^.^", "(=^..^", "=^_"} {
					texts = append(texts, start+string([]rune{a, b}))
				}
			}
		}
		p.agree(t, vector(texts...))
	})
}

func fragmentInputs(rows [][]string, properties []int64) []tensor.Tensor {
	var lengths []int
	for _, row := range rows {
		lengths = append(lengths, len(row))
	}
	offsets := vector(make([]int64, len(properties))...)
	return []tensor.Tensor{ints(int64Type, lengths...), offsets, offsets, vector(slices.Concat(rows...)...), vector(properties...)}
}

func TestFragmentsOfWords(t *testing.T) {
	for name, to := range map[string]encoding.Encoding{
		"UTF-8": encoding.Nop, "US-ASCII": encoding.Nop, "ISO-8859-1": charmap.ISO8859_1,
		"UTF-16-BE": utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM), "utf16le": utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM),
		"UTF-32-BE": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "UTF-32LE": utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
	} {
		p := startBoth(t, oneNode("SentenceFragments", attrs{"input_encoding": name}, fragmentInputs(nil, nil)...))
		word := rapid.Map(sentencePart, func(word string) string {
			encoded, err := to.NewEncoder().String(word)
			if err != nil {
				return word
			}
			return encoded
		})
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			rows := batchOf(rapid.SliceOfN(word, 0, 24)).Draw(t, "rows")
			count := len(slices.Concat(rows...))
			properties := rapid.SliceOfN(rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 0x80, 0x100, 0x100, 0x180}), count, count).Draw(t, "properties")
			p.agree(t, fragmentInputs(rows, properties)...)
		}))
	}
	_, err := agreeOrFail(t, oneNode("SentenceFragments", attrs{"input_encoding": "UTF-8"}, fragmentInputs([][]string{{"a", ""}}, []int64{0, 0})...))
	require.ErrorContains(t, err, "token 1 is empty")
}
