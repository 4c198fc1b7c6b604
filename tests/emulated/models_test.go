// Package emulated_test runs whole models in one process and without cgo, since under
// an emulator each process takes seconds to start. `make arm64` runs it.
package emulated_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// The families' own tests run only their native kernels under the emulator, so these cover the fallback and the text ops.
// The fallback goes first, since native kernels stay once they are loaded.
func TestModelsMatchTheirFixtures(t *testing.T) {
	for _, test := range []struct {
		mode loader.Mode
		name string
	}{
		{loader.Fallback, "transformer"}, {loader.Fallback, "beam_search"}, {loader.Fallback, "forest"},
		{loader.Native, "transformer"}, {loader.Native, "bert_tokenizer"}, {loader.Native, "fast_wordpiece"},
		{loader.Native, "sentence_piece"}, {loader.Native, "viterbi"},
	} {
		t.Run(string(test.mode)+"/"+test.name, func(t *testing.T) {
			fixture := harness.Load(t, test.name)
			model, err := inference.Load(t.Context(), fixture.Model, &inference.Options{
				Loader: []loader.Option{loader.WithMode(test.mode), harness.WithOurs(t)},
			})
			require.NoError(t, err)
			defer model.Close()
			require.NoError(t, fixture.Call(t.Context(), model))
		})
	}
}
