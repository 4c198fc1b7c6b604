package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// wordpieceSpec is the arguments of the vendor's builder of a fast Wordpiece model.
type wordpieceSpec struct {
	Vocabulary           []string
	MaxBytes             int
	Indicator, Unknown   string
	OneWord, Detokenizes bool
}

// buildBertModels has the wheel build a model for each wordpieceSpec, and a normalizer for each bool.
func buildBertModels(t testing.TB, specs ...any) (models []tensor.Tensor) {
	input, err := json.Marshal(specs)
	require.NoError(t, err)
	dir := t.TempDir()
	cmd := exec.Command(python(t), "bert_models.py", dir)
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, string(output))
	for i := range specs {
		model, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(i)))
		require.NoError(t, err)
		models = append(models, vector(model...))
	}
	return models
}

var modelLetters = []string{"a", "a", "a", "b", "b", "b", "é", "#", ",", "日", " "}

var anyWordpieceSpec = rapid.Custom(func(t *rapid.T) wordpieceSpec {
	spec := wordpieceSpec{
		MaxBytes:  rapid.SampledFrom([]int{100, 100, 100, 7, 2}).Draw(t, "maxBytes"),
		Indicator: rapid.SampledFrom([]string{"##", "##", "##", "", "é"}).Draw(t, "indicator"),
		Unknown:   rapid.SampledFrom([]string{"[UNK]", "unk"}).Draw(t, "unknown"),
		OneWord:   rapid.Bool().Draw(t, "oneWord"), Detokenizes: rapid.IntRange(0, 4).Draw(t, "detokenizes") > 0,
	}
	spec.Vocabulary = vocabularyOf(wordOf(4, modelLetters...), spec.Indicator).Draw(t, "vocabulary")
	spec.Vocabulary = slices.Insert(spec.Vocabulary, rapid.IntRange(0, 3).Draw(t, "unknownID"), spec.Unknown)
	return spec
})

// The ops share a test, since starting Python is most of its time.
func TestFastBertOps(t *testing.T) {
	specs := []any{false, true}
	for seed := range 16 {
		specs = append(specs, anyWordpieceSpec.Example(seed))
	}
	models := buildBertModels(t, specs...)
	t.Run("normalize", func(t *testing.T) { testFastNormalize(t, models[:2]) })
	t.Run("tokenize", func(t *testing.T) { testFastTokenize(t, models[2:]) })
	t.Run("detokenize", func(t *testing.T) { testFastDetokenize(t, models[2:]) })
}

// requireCheckedAtStart requires that an op's last input passes as a constant, and fails when it is cut short.
func requireCheckedAtStart(t *testing.T, op string, model tensor.Tensor) {
	check, short := catalog.Lookup(op).CheckConstants, vector(model.Data[:len(model.Data)/2]...)
	require.NoError(t, check([]*tensor.Tensor{nil, &model}))
	require.ErrorContains(t, check([]*tensor.Tensor{nil, &short}), "damaged")
}

func testFastNormalize(t *testing.T, models []tensor.Tensor) {
	for _, model := range models {
		requireCheckedAtStart(t, "FastBertNormalize", model)
		for _, withOffsets := range []bool{false, true} {
			p := startBoth(t, oneNode("FastBertNormalize", attrs{"get_offsets": withOffsets}, vector(""), model))
			p.agree(t, vector(string(everyChar())), model)
			rapid.Check(t, func(t *rapid.T) { p.agree(t, vector(batchOf(anyText).Draw(t, "texts")...), model) })
		}
	}
}

func testFastTokenize(t *testing.T, models []tensor.Tensor) {
	p := startBoth(t, oneNode("FastWordpieceTokenizeWithOffsets", nil, vector(""), models[0]))
	word := wordOf(10, append([]string{"##", "\x11", "unk"}, modelLetters...)...)
	text := rapid.OneOf(word, word, textOf(rapid.OneOf(word, word, validPiece, invalidPiece)))
	rapid.Check(t, func(t *rapid.T) {
		texts := vector(rapid.SliceOfN(text, 0, 20).Draw(t, "texts")...)
		for _, model := range models {
			p.agree(t, texts, model)
		}
	})
	all := vector(aroundEveryChar("", "a")...)
	for i, model := range models {
		requireCheckedAtStart(t, "FastWordpieceTokenizeWithOffsets", model)
		// These show whether a space after an unknown word is skipped, and which pieces an unknown word takes back.
		p.agree(t, vector("\x11 a", "b\n☃"), model)
		if i < 4 {
			p.agree(t, all, model)
		}
	}
}

func testFastDetokenize(t *testing.T, models []tensor.Tensor) {
	p := startBoth(t, oneNode("TFText>FastWordpieceDetokenize", nil, vector[int32](), vector[int64](), models[0]))
	rapid.Check(t, func(t *rapid.T) {
		ids, splits := ragged(batchOf(batchOf(rapid.Int32Range(0, 10))).Draw(t, "ids"), int64Type)
		_, _ = p.agreeOrFail(t, ids, splits, models[rapid.IntRange(0, len(models)-1).Draw(t, "model")])
	})
}
