package families

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/tokenizer"
	"github.com/opbridge-go/opbridge/internal/op/text"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// bertWith returns the fixture's tokenizer with other attributes, both unjoined and joined.
func bertWith(t *testing.T, form string, wordpiece opdef.Attrs) (unjoined, joined *inference.Model) {
	dir := harness.Load(t, "bert_tokenizer").Edit(t, func(model *tfpb.SavedModel) {
		for node := range graph.New(model.GetMetaGraphs()[0]).Nodes() {
			switch node.Op() {
			case tokenizer.Normalize:
				node.SetAttr("normalization_form", tfpb.StringAttr(form))
			case tokenizer.Wordpiece:
				for name, value := range wordpiece {
					node.SetAttr(name, value)
				}
			}
		}
	})
	unjoined, joined = harness.ServeUnjoined(t, dir), harness.Serve(t, dir, nil)
	require.Zero(t, harness.RunnableOps(t, unjoined.Info().Dir)[text.BertTokenizeOp])
	requireJoined(t, joined.Info().Dir)
	return unjoined, joined
}

func requireJoined(t *testing.T, dir string) {
	ops := harness.RunnableOps(t, dir)
	require.Equal(t, 1, ops[text.BertTokenizeOp])
	for _, op := range append([]string{"Assert", "While"}, tokenizer.Replaced...) {
		require.Zero(t, ops[op], op)
	}
}

func tokenIDs(t *testing.T, model *inference.Model, texts ...string) ([]int32, error) {
	input, err := inference.NewTensor(texts, int64(len(texts)))
	require.NoError(t, err)
	outputs, err := model.Call(t.Context(), "serving_default", map[string]inference.Tensor{"texts": input})
	if err != nil {
		return nil, err
	}
	return inference.Values[int32](outputs["ids"])
}

func TestAJoinedTokenizerGivesTheSameIDs(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "20181011"))
	for i, form := range []string{"NFD", "NFC", "nfkc", "NFKD"} {
		unjoined, joined := bertWith(t, form, opdef.Attrs{
			"max_bytes_per_word":       tfpb.IntAttr([]int64{100, 7, 300, 100}[i]),
			"max_chars_per_token":      tfpb.IntAttr([]int64{0, 0, 4, 2}[i]),
			"split_unknown_characters": tfpb.BoolAttr(i%2 == 1),
			"use_unknown_token":        tfpb.BoolAttr(i < 2),
		})
		rapid.Check(t, func(t *rapid.T) {
			harness.RequireSameTokens(t, unjoined, joined, "serving_default", harness.Texts.Draw(t, "texts"))
		})
	}
}

// Whether a character is dropped, is a space or stays depends on the version of Unicode in TensorFlow's RE2.
func TestAJoinedTokenizerTreatsEveryCharacterAsTheRuntimeDoes(t *testing.T) {
	const perText = 1 << 10
	var texts []string
	for first := rune(0); first < unicode.MaxRune; first += perText {
		// A sample will do after the first two planes: the rest are ideographs, private or unassigned, but for the tags at U+E0000.
		if testing.Short() && first >= 0x20000 && first%(16*perText) != 0 {
			continue
		}
		var text strings.Builder
		for char := first; char < first+perText; char++ {
			fmt.Fprintf(&text, "un%cs ", char)
		}
		texts = append(texts, text.String())
	}
	unjoined, joined := bertWith(t, "NFD", nil)
	want, err := tokenIDs(t, unjoined, texts...)
	require.NoError(t, err)
	got, err := tokenIDs(t, joined, texts...)
	require.NoError(t, err)
	require.True(t, slices.Equal(want, got), "too many to print")
}

func TestAJoinedTokenizerRefusesTheSameWord(t *testing.T) {
	unjoined, joined := bertWith(t, "NFD", opdef.Attrs{"max_bytes_per_word": tfpb.IntAttr(1 << 20)})
	for _, model := range []*inference.Model{unjoined, joined} {
		_, err := tokenIDs(t, model, strings.Repeat("x", 12_000))
		var failure *inference.Error
		require.ErrorAs(t, err, &failure)
		require.Equal(t, "INVALID_ARGUMENT", failure.Code)
		require.ErrorContains(t, err, "a word of 12000 bytes has too many possible pieces")
	}
}

func TestOptimizingKeepsATokenizersOpsAndLoadingJoinsThem(t *testing.T) {
	fixture := harness.Load(t, "bert_tokenizer")
	optimized := t.TempDir() + "/optimized"
	_, err := savedmodel.Optimize(t.Context(), fixture.Model, optimized)
	require.NoError(t, err)
	for op := range harness.RunnableOps(t, optimized) {
		require.NotContains(t, op, "Opbridge>", "tensorflow-text must still be able to run it")
	}
	for _, load := range []struct {
		dir     string
		options []loader.Option
	}{
		{optimized, nil},
		{optimized, []loader.Option{loader.WithMode(loader.Fallback)}},
		{fixture.Model, []loader.Option{harness.WithOurs(t), savedmodel.WithOptimization()}},
	} {
		model := harness.Serve(t, load.dir, &inference.Options{Loader: load.options})
		requireJoined(t, model.Info().Dir)
		require.NoError(t, fixture.Call(t.Context(), model))
	}
}
