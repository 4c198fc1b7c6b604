// Package versions tests that a model is one whole version, whatever a deployment does to its files, and that it is owned until Close.
package versions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var (
	quiet   = loader.WithLogger(slog.New(slog.DiscardHandler))
	quietly = &inference.Options{Loader: []loader.Option{quiet}}
)

// kind is a way to build a model whose graph, weights and asset each hold the number of its version.
type kind struct {
	// rewritten pins a node to a GPU that no machine has, so that the model needs a copy.
	rewritten bool
	// large has more weights than a copy takes.
	large bool
	// ownKey gives each version's variable another name in the checkpoint, so that no mixture loads.
	ownKey bool
	// readsInCalls has the asset read at each call, and not as the model loads.
	readsInCalls bool
}

// parts are the nodes that give those three numbers.
var parts = []string{"graph", "weight", "asset"}

func (k kind) graph(version int) string {
	text := func(node, shape, value string) string {
		return fmt.Sprintf(`%s = Const() dtype=string value={tensor{dtype:DT_STRING,tensor_shape{%s},string_val:"%s"}};`, node, shape, value)
	}
	variable := func(node string) string {
		return fmt.Sprintf("%s = VarHandleOp() dtype=float32 shape={shape{}} shared_name='%[1]s';", node)
	}
	model := fmt.Sprintf("graph = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{},float_val:%d}};", version) +
		variable("w") + text("prefix", "", "") + text("key", "dim{size:1}", k.key(version)) + text("slice", "dim{size:1}", "") +
		"saved = RestoreV2(prefix, key, slice) dtypes=[float32]; restore = AssignVariableOp(w, saved) dtype=float32;" +
		`object_graph_def {}; saver_def { filename_tensor_name: "prefix:0" restore_op_name: "restore" };` +
		text("path", "", "") + "file = ReadFile(path); number = StringToNumber(file) out_type=float32;" +
		`asset_file_def { tensor_info { name: "path:0" } filename: "number.txt" };` +
		`collection_def { key: "saved_model_main_op" value { node_list { value: "init" } } };` +
		"signature serving_default() graph weight asset; weight = ReadVariableOp(w) dtype=float32"
	if k.rewritten {
		model += " @/device:GPU:99"
	}
	if k.readsInCalls {
		return model + ";" + "p = VarHandleOp() dtype=string shape={shape{}} shared_name='p'; init = AssignVariableOp(p, path) dtype=string;" +
			"kept = ReadVariableOp(p) dtype=string; now = ReadFile(kept); asset = StringToNumber(now) out_type=float32"
	}
	return model + ";" + variable("a") + "init = AssignVariableOp(a, number) dtype=float32; asset = ReadVariableOp(a) dtype=float32"
}

func (k kind) key(version int) string {
	if k.ownKey {
		return fmt.Sprint("w", version)
	}
	return "w"
}

// write writes a version into a folder. From 1 to 9, their files have the same sizes.
func (k kind) write(t testing.TB, version int, path ...string) string {
	t.Helper()
	dir := filepath.Join(path...)
	model := &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{graphtest.Parse(t, k.graph(version))}}
	harness.Write(t, harness.Marshal(t, model), dir, modelfile.BinaryName)
	harness.Write(t, fmt.Sprint(version), dir, "assets/number.txt")

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "variables"), 0o755))
	w, err := checkpoint.Create(filepath.Join(dir, modelfile.Checkpoint))
	require.NoError(t, err)
	defer w.Close()
	weight := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT}
	weight.AppendFloat(float64(version))
	require.NoError(t, w.AddTensor(k.key(version), weight))
	if k.large {
		const size = 33 << 20
		require.NoError(t, w.Add(checkpoint.Entry{Name: "z", Type: tfpb.DataType_DT_UINT8, Shape: []int64{size}}, nil, bytes.NewReader(make([]byte, size))))
	}
	require.NoError(t, w.Finish())
	return dir
}

// answer is the versions of a model's parts.
type answer [3]float32

func whole(version int) answer { return answer{float32(version), float32(version), float32(version)} }

func (a answer) isWhole() bool { return a[0] > 0 && a == whole(int(a[0])) }

// viaBinding loads a folder as a service with its own binding does.
func viaBinding(dir string) (got answer, err error) {
	loaded, err := tf.LoadSavedModel(dir, []string{"serve"}, nil)
	if err != nil {
		return got, err
	}
	defer loaded.Session.Close()
	for i, part := range parts {
		outputs, err := loaded.Session.Run(nil, []tf.Output{loaded.Graph.Operation(part).Output(0)}, nil)
		if err != nil {
			return got, err
		}
		got[i] = outputs[0].Value().(float32)
		runtime.KeepAlive(outputs)
	}
	return got, nil
}

func call(ctx context.Context, model *inference.Model) (got answer, err error) {
	outputs, err := model.Call(ctx, "", nil)
	if err != nil {
		return got, err
	}
	for i, part := range parts {
		values, err := inference.Values[float32](outputs[part])
		if err != nil {
			return got, err
		}
		got[i] = values[0]
	}
	return got, nil
}

func viaInference(ctx context.Context, path string) (answer, error) {
	model, err := inference.Load(ctx, path, quietly)
	if err != nil {
		return answer{}, err
	}
	got, err := call(ctx, model)
	return got, errors.Join(err, model.Close())
}

func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }
