package wheels

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// restored is a tensor as checkpoints.py prints it. Hex holds each string, or else all the bytes; a variant has none.
type restored struct {
	Type  tfpb.DataType
	Shape []int64
	Hex   []string
}

// restore returns a checkpoint's tensors, or nil if it is refused.
func restore(t *testing.T, prefix string) map[string]restored {
	r, err := checkpoint.Open(prefix)
	if err != nil || r.Verify(t.Context()) != nil {
		return nil
	}
	found := map[string]restored{}
	for _, e := range r.Entries() {
		got := restored{Type: e.Type, Shape: e.Shape}
		if e.Type != tfpb.DataType_DT_VARIANT {
			value, err := r.Tensor(t.Context(), e.Name)
			require.NoError(t, err)
			got.Hex = []string{}
			for _, s := range value.Strings {
				got.Hex = append(got.Hex, hex.EncodeToString([]byte(s)))
			}
			if e.Type != tfpb.DataType_DT_STRING {
				got.Hex = append(got.Hex, hex.EncodeToString(value.Data))
			}
		}
		found[e.Name] = got
	}
	return found
}

func TestCheckpointsAgreeWithPython(t *testing.T) {
	ours := t.TempDir() + "/variables"
	w, err := checkpoint.Create(ours)
	require.NoError(t, err)
	for _, dtype := range []tfpb.DataType{tfpb.DataType_DT_FLOAT8_E5M2, tfpb.DataType_DT_FLOAT8_E4M3FN, tfpb.DataType_DT_INT4, tfpb.DataType_DT_UINT4} {
		require.NoError(t, w.Add(checkpoint.Entry{Name: dtype.String(), Type: dtype, Shape: []int64{3}}, nil, bytes.NewReader([]byte{1, 2, 3})))
	}
	require.NoError(t, w.Finish())

	var theirs map[string]map[string]restored
	dir := t.TempDir()
	printed := harness.Output(t, "", harness.Script(t, "python.sh", "newest"), "checkpoints.py", dir, ours)
	require.NoError(t, json.Unmarshal([]byte(printed), &theirs))
	types := map[tfpb.DataType]bool{}
	for prefix, want := range theirs {
		require.Equal(t, strings.Contains(prefix, "damaged"), want == nil, prefix)
		require.Equal(t, want, restore(t, prefix), prefix)
		for _, value := range want {
			types[value.Type] = true
		}
	}
	require.Contains(t, theirs, ours)
	require.True(t, types[tfpb.DataType_DT_VARIANT] && types[tfpb.DataType_DT_FLOAT8_E4M3FNUZ], types)
	shards, _ := filepath.Glob(dir + "/write_split/*.data-*")
	require.Greater(t, len(shards), 10)
}
