package harness

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// textPiece is what a tokenizer treats specially, or any character, even one that only a later Unicode has.
var textPiece = rapid.OneOf(
	rapid.SampledFrom(strings.Fields("the un want ed running Hello WORLD don't 3.14 , ! ( [unused1] café e\u0301 İß ﬁ Привет 日本語 かな 你好 한글 😀")),
	rapid.SampledFrom([]string{" ", " ", " ", "  ", "\t", "\x00", "\u0085", "\u00a0", "\u00ad", "\u200d", "\u0897", "\u0898", "\U000e0100"}),
	rapid.SampledFrom([]string{"\x80", "\xc2", "\xad", "\xcc", "\xc0\xaf", "\xe2\x80", "\xed\xa0\x80", "\xf0\x9f\x98", "\xff", "\ufffd"}),
	rapid.Map(rapid.RuneFrom(nil, unicode.Mn, unicode.Cf, unicode.Cc, unicode.P, unicode.L), func(char rune) string { return string(char) }),
	rapid.Map(rapid.Int32Range(0, unicode.MaxRune), func(char rune) string { return string(char) }),
	rapid.Map(rapid.IntRange(1, 30), func(count int) string { return strings.Repeat("unwanted", count) }),
)

// Texts draws a batch for a tokenizer, which may be empty.
var Texts = rapid.SliceOfN(rapid.Map(rapid.SliceOfN(textPiece, 0, 30), func(pieces []string) string { return strings.Join(pieces, "") }), 0, 8)

// ServeUnjoined is Serve, with a kernel for each op of a tokenizer, and a loop in its Wordpiece.
func ServeUnjoined(t *testing.T, dir string) *inference.Model {
	const variable = "OPBRIDGE_PASSES"
	defer t.Setenv(variable, os.Getenv(variable))
	t.Setenv(variable, "skip=join_tokenizers")
	return Serve(t, dir, nil)
}

// RunnableOps counts the nodes of each op that a session of the model in a folder can run.
func RunnableOps(t testing.TB, dir string) map[string]int {
	ops := map[string]int{}
	for _, body := range graph.New(ReadModel(t, dir).GetMetaGraphs()[0]).Reachable() {
		for _, node := range body.Nodes() {
			ops[node.Op()]++
		}
	}
	return ops
}

// RequireSameTokens requires two models to give the same outputs for the input texts.
func RequireSameTokens(t *rapid.T, want, got *inference.Model, signature string, texts []string) {
	input, err := inference.NewTensor(texts, int64(len(texts)))
	require.NoError(t, err)
	call := func(model *inference.Model) map[string]inference.Tensor {
		outputs, err := model.Call(t.Context(), signature, map[string]inference.Tensor{"texts": input})
		require.NoError(t, err, signature)
		return outputs
	}
	require.Equal(t, call(want), call(got), signature)
}
