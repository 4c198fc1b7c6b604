package service

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// callMiniLM returns the model's report, and its tokens' embeddings for the inputs that were exported with it.
func callMiniLM(t *testing.T, folder string, opts ...loader.Option) (*loader.Report, []float32) {
	opts = append(opts, loader.WithLibraryPath(filepath.Dir(harness.Library(t))))
	model, err := inference.Load(t.Context(), filepath.Join(folder, "model"), &inference.Options{Loader: opts})
	require.NoError(t, err)
	defer model.Close()
	inputs := map[string]inference.Tensor{}
	for key, info := range model.Info().Signatures["serving_default"].Inputs {
		inputs[key], err = inference.Parse(harness.Read(t, folder, "inputs", key+".npy"), info)
		require.NoError(t, err)
	}
	outputs, err := model.Call(t.Context(), "serving_default", inputs)
	require.NoError(t, err)
	values, err := inference.Values[float32](outputs["last_hidden_state"])
	require.NoError(t, err)
	return model.Info().Report, values
}

func TestOptimizedMiniLMGivesStockEmbeddings(t *testing.T) {
	inService(t, "default", exportedModels, func(models string) {
		const width = 384
		folder := filepath.Join(models, "minilm")
		_, want := callMiniLM(t, folder)
		report, got := callMiniLM(t, folder, savedmodel.WithOptimization())
		// It has two signatures, each with six layers.
		require.Equal(t, &loader.Fusion{
			Fused: map[string]int{"Opbridge>Attention": 12, "Opbridge>PackedDense": 50, "Opbridge>LayerNorm": 26},
		}, report.Fusion)

		// Padding has no embedding. What stands in its place differs by 1e-4 even between stock TensorFlow with oneDNN and without.
		tokens := 0
		for _, row := range read(t, folder).Input("attention_mask").([][]int32) {
			for _, present := range row {
				if present == 1 {
					require.InDeltaSlice(t, want[:width], got[:width], 1e-5)
					tokens++
				}
				want, got = want[width:], got[width:]
			}
		}
		require.Greater(t, tokens, 100)
		require.Empty(t, got)
	})
}

func TestMiniLMIsOptimizedBehindItsTokenizer(t *testing.T) {
	inService(t, "default", exportedModels, func(models string) {
		fixture := read(t, models, "minilm_fast_bert")
		fixture.Rtol, fixture.Atol = 0, 1e-5
		model := serve(t, fixture, savedmodel.WithOptimization(), loader.WithLibraryPath(filepath.Dir(harness.Library(t))))
		require.Equal(t, 6, model.Report.Fusion.Fused["Opbridge>Attention"])
	})
}
