//go:build slow

// This measures the process's memory, to which the race detector adds its own.

package load

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// towerWidths are those of a tower of products, whose matrices have from 1 to 16 MiB.
var towerWidths = []int64{512, 512, 1024, 4096, 512, 2048, 512, 512}

const towerMiB = 36

func TestRolloutsLeaveNoMemory(t *testing.T) {
	for _, oneDNN := range []string{"1", "0"} {
		t.Run("onednn="+oneDNN, func(t *testing.T) {
			harness.Fresh(t, func() {
				x, err := inference.NewTensor(make([]float32, towerWidths[0]), 1, towerWidths[0])
				require.NoError(t, err)
				r := rollouts{dir: writeTower(t), requests: []map[string]inference.Tensor{{"x": x}}}
				// Mapped files are left out, since their pages come and go with the page cache.
				sizes := r.run(t, 8, "RssAnon")
				closed := statusMiB(t, "RssAnon")
				t.Log(sizes, closed)
				require.Less(t, slices.Max(sizes), sizes[0]+towerMiB/2, sizes)
				require.Less(t, closed, sizes[0]-towerMiB/2, "the last version's weights are given back too")
			}, func() string { return "TF_ENABLE_ONEDNN_OPTS=" + oneDNN })
		})
	}
}

// writeTower writes a model of such a tower, with its matrices in a checkpoint.
func writeTower(t *testing.T) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "variables"), 0o755))
	weights, err := checkpoint.Create(filepath.Join(dir, "variables", "variables"))
	require.NoError(t, err)
	text := `x = Placeholder() dtype=float32; y0 = Identity(x) T=float32; prefix = Placeholder() dtype=string
		whole = Const() dtype=string value={tensor{dtype:DT_STRING,tensor_shape{dim{size:1}},string_val:""}}
		saver_def { filename_tensor_name: "prefix:0" restore_op_name: "restore" version: V2 }`
	var assignments []string
	for i := range len(towerWidths) - 1 {
		rows, columns := towerWidths[i], towerWidths[i+1]
		element := binary.LittleEndian.AppendUint32(nil, math.Float32bits(1/float32(rows)))
		require.NoError(t, weights.AddTensor(fmt.Sprint("w", i), tensor.Tensor{
			Type: tfpb.DataType_DT_FLOAT, Shape: []int64{rows, columns}, Data: slices.Repeat(element, int(rows*columns)),
		}))
		text += fmt.Sprintf(`
			w%[1]d = VarHandleOp() dtype=float32 shape={shape{dim{size:%[3]d},dim{size:%[4]d}}} shared_name='w%[1]d'
			key%[1]d = Const() dtype=string value={tensor{dtype:DT_STRING,tensor_shape{dim{size:1}},string_val:"w%[1]d"}}
			saved%[1]d = RestoreV2(prefix, key%[1]d, whole) dtypes=[float32]
			assign%[1]d = AssignVariableOp(w%[1]d, saved%[1]d) dtype=float32
			read%[1]d = ReadVariableOp(w%[1]d) dtype=float32
			y%[2]d = MatMul(y%[1]d, read%[1]d) T=float32`, i, i+1, rows, columns)
		assignments = append(assignments, fmt.Sprint("^assign", i))
	}
	require.NoError(t, weights.Finish())
	text += fmt.Sprintf("; restore = NoOp(%s); signature serving_default(x) y%d", strings.Join(assignments, ", "), len(assignments))
	model := &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t, text)}}
	harness.Write(t, harness.Marshal(t, model), dir, modelfile.BinaryName)
	return dir
}
