package optimize

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// rotations saves a model of dense layers, each of which moves the elements of x one place on. Its node "zero" assigns the first.
// Each tag gets a graph of its own, and one named "train" has a signature for that node.
func rotations(t *testing.T, width, layers int, tags ...string) string {
	dir := t.TempDir()
	matrix := tensor.Tensor{Type: tfpb.DataType_DT_FLOAT, Shape: []int64{int64(width), int64(width)}, Data: make([]byte, 4*width*width)}
	for i := range width {
		copy(matrix.Data[4*(i*width+(i+1)%width):], []byte{0, 0, 0x80, 0x3f})
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "variables"), 0o700))
	saved, err := checkpoint.Create(filepath.Join(dir, "variables/variables"))
	require.NoError(t, err)

	text := func(value string) string {
		return fmt.Sprintf(`Const() dtype=string value={tensor{dtype:DT_STRING,tensor_shape{dim{size:1}},string_val:%q}}`, value)
	}
	var model, steps strings.Builder
	fmt.Fprintf(&model, `%s file = Placeholder() dtype=string; whole = %s; h0 = Identity(x) T=float32
		saver_def { filename_tensor_name: "file:0" save_tensor_name: "file:0" restore_op_name: "restore" version: V2 };`, graphtest.Serve, text(""))
	for i := range layers {
		require.NoError(t, saved.AddTensor(fmt.Sprint("w", i), matrix))
		fmt.Fprintf(&model, `w%d = VarHandleOp() dtype=float32 shared_name='w%[1]d' shape={shape{dim{size:%d},dim{size:%[2]d}}}
			key%[1]d = %[3]s; saved%[1]d = RestoreV2(file, key%[1]d, whole) dtypes=[float32]; set%[1]d = AssignVariableOp(w%[1]d, saved%[1]d) dtype=float32
			read%[1]d = ReadVariableOp(w%[1]d) dtype=float32; h%[4]d = MatMul(h%[1]d, read%[1]d) T=float32;`, i, width, text(fmt.Sprint("w", i)), i+1)
		fmt.Fprintf(&steps, "^set%d ", i)
	}
	require.NoError(t, saved.Finish())
	fmt.Fprintf(&model, `restore = NoOp(%s); y = Identity(h%d) T=float32
		zeros = ZerosLike(read0) T=float32; zero = AssignVariableOp(w0, zeros) dtype=float32; zeroed = Identity(y, ^zero) T=float32
		collection_def { key: "train_op" value { node_list { value: "zero" } } };`, &steps, layers)

	file := &tfpb.SavedModel{SavedModelSchemaVersion: 1}
	for _, tag := range tags {
		meta := graphtest.Parse(t, model.String()+map[string]string{"train": "signature zero(x) zeroed"}[tag])
		meta.MetaInfoDef.Tags = []string{tag}
		for _, signature := range meta.GetSignatureDef() {
			signature.Inputs["x"].TensorShape = &tfpb.TensorShapeProto{UnknownRank: true}
		}
		file.MetaGraphs = append(file.MetaGraphs, meta)
	}
	harness.Write(t, harness.Marshal(t, file), dir, "saved_model.pb")
	return dir
}

func optimize(t *testing.T, model string) string {
	done, err := savedmodel.Optimize(t.Context(), model, filepath.Join(t.TempDir(), "fast"))
	require.NoError(t, err)
	return done.Dir
}

// requireRotated requires `opbridge run` on a model from rotations to move a 1 on by some places.
func requireRotated(t *testing.T, model string, width, places int, flags ...string) {
	oneAt := func(place int) string {
		return "[[" + strings.Repeat("0,", place) + "1" + strings.Repeat(",0", width-1-place) + "]]"
	}
	expected := t.TempDir()
	require.NoError(t, os.Rename(harness.NPYOf(t, tfpb.DataType_DT_FLOAT, oneAt(places)), filepath.Join(expected, "y.npy")))
	result := harness.Command(t, nil, append([]string{"run", model, "--input", "x=" + oneAt(0), "--expect", expected}, flags...)...)
	require.Contains(t, result.Stdout, "The outputs are as expected", result)
}

func TestAFoldedVariableIsGone(t *testing.T) {
	model, err := savedmodel.Prepare(t.Context(), rotations(t, 80, 2, "serve"), harness.WithOurs(t), savedmodel.WithOptimization())
	require.NoError(t, err)
	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
	require.NoError(t, err)
	for _, name := range []string{"w0", "set0", "zero", "zeroed"} {
		require.Nil(t, loaded.Graph.Operation(name), name)
	}
	meta := harness.ReadModel(t, model.Dir).GetMetaGraphs()[0]
	require.NotContains(t, meta.GetCollectionDef(), "train_op")
	require.NotContains(t, graph.New(meta).Ops(), "ReadVariableOp")

	save := loaded.Graph.Operation(strings.TrimSuffix(meta.GetSaverDef().GetSaveTensorName(), ":0"))
	_, err = loaded.Session.Run(nil, []tf.Output{save.Output(0)}, nil)
	require.ErrorContains(t, err, "an optimised model cannot be saved")
}

func TestOptimizeWritesTheSameBytesAndKeepsWeightsPrivate(t *testing.T) {
	model := rotations(t, 80, 2, "serve")
	require.NoError(t, os.Chmod(model, 0o755))
	require.NoError(t, os.Chmod(filepath.Join(model, "saved_model.pb"), 0o644))
	require.NoError(t, os.Chmod(filepath.Join(model, "variables/variables.data-00000-of-00001"), 0o640))
	first, second := optimize(t, model), optimize(t, model)
	for _, name := range []string{"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"} {
		require.Equal(t, harness.Read(t, first, name), harness.Read(t, second, name), name)
	}
	info, err := os.Stat(filepath.Join(first, "variables/variables.data-00000-of-00001"))
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o640), info.Mode())
}

func TestEveryFixtureGivesItsResultsOptimized(t *testing.T) {
	for _, name := range []string{
		"transformer", "beam_search", "control_flow", "asset_table", "jit_compile", "counter", "mutable_table",
		"keras3", "no_signature", "tf1_graph", "tf1_no_main_op", "sentence_piece",
	} {
		t.Run(name, func(t *testing.T) {
			fixture := harness.Load(t, name)
			require.NoError(t, fixture.Call(t.Context(), harness.ServeNatively(t, optimize(t, fixture.Model))))
		})
	}
}

func TestConvertingUnpacksTheWeightsOnce(t *testing.T) {
	back := harness.MustConvert(t, optimize(t, rotations(t, 90, 3, "serve")))
	require.NotContains(t, graph.New(harness.ReadModel(t, back).GetMetaGraphs()[0]).Ops(), "Transpose")
	requireRotated(t, back, 90, 3, "--mode", "none")
}

// The pin to a GPU calls for a copy. The constant repeats one value too often to be filled in, so an optimised copy cannot be written.
func TestAModelThatNeedsACopyRunsThoughItCannotBeOptimized(t *testing.T) {
	meta := graphtest.Parse(t, graphtest.Serve+`w = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:1},dim{size:20000000}},float_val:2}}
		all = Const() dtype=int32 value={tensor{dtype:DT_INT32,int_val:1}}; wide = MatMul(x, w) T=float32; y = Max(wide, all) T=float32 @/device:GPU:7`)
	meta.SignatureDef["serving_default"].Inputs["x"].TensorShape = tfpb.Shape([]int64{1, 1})
	dir := t.TempDir()
	harness.Write(t, harness.Marshal(t, &tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{meta}}), dir, "saved_model.pb")
	result := harness.Command(t, nil, "run", dir, "--optimize", "--input", "x=[[21]]")
	require.Contains(t, result.Stdout, "42", result)
	require.Contains(t, result.Stderr, "Fused nothing: no copy of the model could be made", result)
}
