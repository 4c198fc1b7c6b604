package harness

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/loader"
)

// Serve loads a model in this process, until the test ends.
func Serve(t testing.TB, dir string, opts *inference.Options) *inference.Model {
	t.Helper()
	model, err := inference.Load(t.Context(), dir, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return model
}

// ServeNatively is Serve with the built library's kernels, and no warm-up.
func ServeNatively(t *testing.T, dir string, opts ...loader.Option) *inference.Model {
	t.Helper()
	return Serve(t, dir, &inference.Options{Loader: append(opts, WithOurs(t), loader.WithMode(loader.Native)), SkipWarmUp: true})
}

// Call calls the fixture's model in this process, with no binding, and returns an error unless it
// gives the expected outputs. It is safe for concurrent use.
func (f *Fixture) Call(ctx context.Context, model *inference.Model) error {
	inputs := map[string]inference.Tensor{}
	for key, input := range f.Inputs {
		file, err := tensorfile.EncodeNPY(input)
		if err == nil {
			inputs[key], err = inference.Parse(file, f.Signature.Inputs[key])
		}
		if err != nil {
			return err
		}
	}
	outputs, err := model.Call(ctx, "serving_default", inputs)
	if err != nil {
		return err
	}
	for key, want := range f.Expected {
		file, marshalErr := outputs[key].MarshalNPY()
		got, decodeErr := tensorfile.Decode(file, want.Type)
		err = errors.Join(err, cmp.Or(marshalErr, decodeErr, f.compare(key, got)))
	}
	return err
}
