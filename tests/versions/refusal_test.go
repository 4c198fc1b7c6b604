package versions

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

func TestDamagedWeightsAreRefusedByEveryOperation(t *testing.T) {
	const index, data = "variables/variables.index", "variables/variables.data-00000-of-00001"
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
	edit := func(name string, change func([]byte) []byte) func(string) {
		return func(dir string) { harness.Write(t, change(harness.Read(t, dir, name)), dir, name) }
	}
	replace := func(key string, value tensor.Tensor) func(string) {
		return func(dir string) {
			require.NoError(t, errors.Join(os.Remove(filepath.Join(dir, index)), os.Remove(filepath.Join(dir, data))))
			w, err := checkpoint.Create(dir + "/variables/variables")
			require.NoError(t, err)
			require.NoError(t, errors.Join(w.AddTensor(key, value), w.Finish(), w.Close()))
		}
	}
	flip := func(content []byte) []byte { return append([]byte{^content[0]}, content[1:]...) }
	halve := func(content []byte) []byte { return content[:len(content)/2] }
	for _, test := range []struct {
		damage func(dir string)
		cause  string
	}{
		{edit(data, flip), `variables.data-00000-of-00001 has changed: tensor "w"`},
		{edit(data, halve), "variables.data-00000-of-00001 is cut short"},
		{edit(data, func([]byte) []byte { return nil }), "variables.data-00000-of-00001 is empty"},
		{edit(data, func([]byte) []byte { return []byte(pointer) }), "git lfs pull"},
		{edit(index, flip), "variables/variables.index"},
		{edit(index, halve), "variables/variables.index"},
		{edit(index, func([]byte) []byte { return nil }), "variables.index is empty"},
		{edit(index, func([]byte) []byte { return []byte(pointer) }), "git lfs pull"},
		{func(dir string) { require.NoError(t, os.Remove(filepath.Join(dir, index))) }, "lacks the values of its variables"},
		{replace("other", tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Data: make([]byte, 4)}), `it lacks "w"`},
		{replace("w", tensor.FromInts(tfpb.DataType_DT_INT32, []int64{1})), "is int32[], not float32[]"},
		{replace("w", tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{2}, Data: make([]byte, 8)}), "is float32[2], not float32[]"},
	} {
		dir, out := kind{}.write(t, 1, t.TempDir()), t.TempDir()+"/out"
		test.damage(dir)
		_, prepareErr := savedmodel.Prepare(t.Context(), dir)
		_, loadErr := inference.Load(t.Context(), dir, nil)
		_, convertErr := savedmodel.Convert(t.Context(), dir, out)
		_, optimizeErr := savedmodel.Optimize(t.Context(), dir, out)
		for _, err := range []error{prepareErr, loadErr, convertErr, optimizeErr} {
			require.ErrorIs(t, err, abi.DamagedModel, test.cause)
			require.ErrorContains(t, err, test.cause)
			require.NotContains(t, err.Error(), "/proc/")
		}
		require.NoDirExists(t, out)
	}
}

func TestInspectPassesOnlyWhatLoads(t *testing.T) { requireLoadFails(t, "inspect") }

// requireLoadFails gives a command, as its last argument, a model whose fault shows only as it loads.
func requireLoadFails(t *testing.T, args ...string) {
	t.Helper()
	// No check of the files can tell that the asset is not a number.
	failing := kind{}.write(t, 1, t.TempDir())
	harness.Write(t, "one", failing, "assets/number.txt")
	_, err := savedmodel.Prepare(t.Context(), failing)
	require.NoError(t, err)
	result := harness.Command(t, nil, append(args, failing)...)
	require.Equal(t, 1, result.Code, result)
	require.Regexp(t, "load_failed: .*could not correctly convert string: one", result.Stderr)
	require.NotContains(t, result.Stdout, "can run")
}
