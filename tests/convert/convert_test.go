// Package convert tests converting models to built-in ops.
package convert

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/addons"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// No op of ours is registered in this process, so it stands for stock TensorFlow. A test that registers one uses harness.Fresh.
func TestMain(m *testing.M) { harness.RunWithEmptyCache(m) }

// serveOnStock loads a model as stock TensorFlow would.
func serveOnStock(t *testing.T, dir string) *inference.Model {
	t.Helper()
	model := harness.Serve(t, dir, &inference.Options{SkipPrepare: true, SkipWarmUp: true})
	runtime, err := capi.Open()
	require.NoError(t, err)
	for _, op := range addons.Family.Ops() {
		require.Nil(t, runtime.OpDef(op.Name()), "%s is registered in the tests' own process", op.Name())
	}
	return model
}

func TestConvertedModelsNeedNothing(t *testing.T) {
	for _, name := range []string{"transformer", "beam_search", "control_flow", "asset_table", "tf1_graph", "jit_compile"} {
		t.Run(name, func(t *testing.T) {
			fixture := harness.Load(t, name)
			converted := harness.MustConvert(t, fixture.Model)
			require.NoError(t, fixture.Call(t.Context(), serveOnStock(t, converted)))

			meta := harness.ReadModel(t, converted).GetMetaGraphs()[0]
			var listed []string
			for _, def := range meta.GetMetaInfoDef().GetStrippedOpList().GetOp() {
				require.NotContains(t, def.GetName(), "Addons>")
				listed = append(listed, def.GetName())
			}
			require.Subset(t, listed, slices.Collect(maps.Keys(graph.New(meta).Ops())))
			require.Equal(t, harness.FilesIn(t, converted), harness.FilesIn(t, harness.MustConvert(t, fixture.Model)), "the result is reproducible")
			require.Equal(t, harness.FilesIn(t, converted), harness.FilesIn(t, harness.MustConvert(t, converted)), "a second conversion changes nothing")
		})
	}
}

func TestConvertKeepsJITCompileWhereThereIsXLA(t *testing.T) {
	fixture := harness.Load(t, "jit_compile")
	done, err := savedmodel.Convert(t.Context(), fixture.Model, t.TempDir())
	require.NoError(t, err)
	require.NotEqual(t, done.DroppedJIT, strings.Contains(string(harness.Read(t, done.Dir, "saved_model.pb")), "_XlaMustCompile"))
}

func TestConvertKeepsAllElse(t *testing.T) {
	unknown := protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "from a later TensorFlow")
	source := harness.Load(t, "asset_table").Edit(t, func(model *tfpb.SavedModel) {
		meta := model.GetMetaGraphs()[0]
		model.ProtoReflect().SetUnknown(unknown)
		meta.GetObjectGraphDef().ProtoReflect().SetUnknown(unknown)
		for _, node := range graph.New(meta).Defs() {
			node.ProtoReflect().SetUnknown(unknown)
		}
		second := proto.CloneOf(meta)
		second.MetaInfoDef.Tags = []string{"serve", "gpu"}
		model.MetaGraphs = append(model.MetaGraphs, second)
	})
	harness.Write(t, "stale", source, "fingerprint.pb")
	harness.Write(t, "warm-up", source, "assets.extra/tf_serving_warmup_requests")
	before := harness.FilesIn(t, source)
	converted := harness.MustConvert(t, source)
	require.Equal(t, before, harness.FilesIn(t, source))

	after := harness.FilesIn(t, converted)
	require.Equal(t, strings.Count(before["saved_model.pb"], string(unknown)), strings.Count(after["saved_model.pb"], string(unknown)))
	require.NotContains(t, after["saved_model.pb"], "\x12\x0bAddons>", "no node of any graph has a custom op")
	delete(before, "fingerprint.pb")
	before["saved_model.pb"] = after["saved_model.pb"]
	require.Equal(t, before, after)

	models := []*tfpb.SavedModel{harness.ReadModel(t, source), harness.ReadModel(t, converted)}
	for _, model := range models {
		for _, meta := range model.GetMetaGraphs() {
			meta.GraphDef, meta.MetaInfoDef.StrippedOpList = nil, nil
		}
	}
	require.True(t, proto.Equal(models[0], models[1]))
}

func TestConvertKeepsEdgesAndDevices(t *testing.T) {
	source := harness.Load(t, "tf1_graph").Model
	byName := func(dir string) map[string]*tfpb.NodeDef {
		nodes := map[string]*tfpb.NodeDef{}
		for _, node := range harness.ReadModel(t, dir).GetMetaGraphs()[0].GetGraphDef().GetNode() {
			nodes[node.GetName()] = node
		}
		return nodes
	}
	before, after := byName(source), byName(harness.MustConvert(t, source))
	custom := before["activation"]
	control := custom.GetInput()[1]
	require.True(t, strings.HasPrefix(control, "^"))
	require.NotEmpty(t, custom.GetDevice())

	var waits func(name string) bool
	waits = func(name string) bool {
		name, _, _ = strings.Cut(strings.TrimPrefix(name, "^"), ":")
		inputs := after[name].GetInput()
		return slices.Contains(inputs, control) || before[name] == nil && slices.ContainsFunc(inputs, waits)
	}
	for name, node := range after {
		if original := before[name]; original != nil && original != custom {
			require.True(t, proto.Equal(original, node), name)
			continue
		}
		require.Equal(t, custom.GetDevice(), node.GetDevice(), name)
		require.True(t, waits(name), "%s must wait for %s", name, control)
	}
	require.Contains(t, after, "activation")
}

func TestConvertRefusesWhatItCannotCompose(t *testing.T) {
	source, parent := harness.Load(t, "control_flow").WithOps(t, "Addons>Mish", "CaseFoldUTF8"), t.TempDir()
	_, err := savedmodel.Convert(t.Context(), source, parent+"/out")
	require.ErrorIs(t, err, savedmodel.ErrNotComposable)
	require.ErrorContains(t, err, "CaseFoldUTF8 cannot be composed")
	require.Len(t, harness.FilesIn(t, parent), 1, "nothing is left")

	model, err := savedmodel.Open(harness.MustConvert(t, source, savedmodel.KeepOtherOps()))
	require.NoError(t, err)
	require.Contains(t, model.Ops, "CaseFoldUTF8")
	require.NotContains(t, model.Ops, "Addons>Gelu")
}

func TestConvertLosesNothing(t *testing.T) {
	root := t.TempDir()
	mish := harness.Load(t, "mish")
	source, existing := mish.Copy(t, root, "source"), harness.Load(t, "asset_table").Copy(t, root, "existing")
	harness.Write(t, "notes", root, "documents/notes.txt")
	require.NoError(t, os.Symlink(source, root+"/link"))
	looping := mish.Copy(t, root, "looping")
	require.NoError(t, os.Symlink("..", looping+"/variables/up"))
	text := harness.Load(t, "tf1_graph").Copy(t, root, "text")
	harness.Write(t, append(harness.Read(t, text, "saved_model.pbtxt"), "novelty: 1\n"...), text, "saved_model.pbtxt")
	before := harness.FilesIn(t, root)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := savedmodel.Convert(cancelled, source, existing, savedmodel.Overwrite())
	require.ErrorIs(t, err, context.Canceled)
	_, err = savedmodel.Convert(t.Context(), source, existing)
	require.ErrorIs(t, err, fs.ErrExist)
	for _, test := range [][3]string{
		{source, source, "overlaps"},
		{source, root + "/link/inside", "overlaps"},
		{source, root, "overlaps"},
		{source, root + "/documents", "is no SavedModel"},
		{source, root + "/documents/notes.txt", "is no SavedModel"},
		{looping, existing, "leads back to itself"},
		{text, existing, "a field that would be lost"},
	} {
		_, err = savedmodel.Convert(t.Context(), test[0], test[1], savedmodel.Overwrite())
		require.ErrorContains(t, err, test[2])
	}
	require.Equal(t, before, harness.FilesIn(t, root))

	result := harness.Command(t, nil, "convert", source, existing, "--overwrite")
	require.Equal(t, "Replaced Addons>Mish ×1\nWrote "+existing+"\n", result.Stdout, result)
	require.NoFileExists(t, filepath.Join(existing, "assets/words.txt"))
	require.NoError(t, mish.Call(t.Context(), serveOnStock(t, existing)))
}

func TestConvertDoesNotTakeALoadedOpForStock(t *testing.T) {
	harness.Fresh(t, func() {
		harness.MustLoad(t, harness.OpLibrary(t, t.TempDir()+"/team.so"))
		_, err := tf.LoadLibrary(harness.OpLibrary(t, t.TempDir()+"/own.so", harness.Define("OP", "LoadedByTheProgram")))
		require.NoError(t, err)
		for _, op := range []string{"TeamOp", "LoadedByTheProgram"} {
			_, err := savedmodel.Convert(t.Context(), harness.WriteModel(t, harness.UnaryModel(op, "activations", "")), t.TempDir())
			require.ErrorIs(t, err, savedmodel.ErrNotComposable, op)
		}
	})
}

func TestConvertCopiesAKubernetesVolumeOnce(t *testing.T) {
	fixture, volume := harness.Load(t, "asset_table"), t.TempDir()
	fixture.Copy(t, volume, "..2026_01_02")
	require.NoError(t, os.Symlink("..2026_01_02", volume+"/..data"))
	for _, name := range []string{"saved_model.pb", "variables", "assets"} {
		require.NoError(t, os.Symlink("..data/"+name, filepath.Join(volume, name)))
	}
	require.Equal(t, harness.FilesIn(t, harness.MustConvert(t, fixture.Model)), harness.FilesIn(t, harness.MustConvert(t, volume)))
}

// TensorFlow chooses a Keras LSTM's implementation only in a function that it has inlined.
func TestAConvertedFunctionIsStillInlined(t *testing.T) {
	const layer = " api_implements='lstm' api_preferred_device="
	// TensorFlow does not optimise a graph of under four nodes, so this one has some to spare.
	source := harness.WriteModel(t, graphtest.Serve+"a = Abs(x) T=float32; b = Exp(a) T=float32; c = Log(b) T=float32;"+graphtest.Call("y", "outer", "c")+
		"func outer(a) c:output:0; c = PartitionedCall(a) f=&inner Tin=[float32] Tout=[float32]; end;"+
		"func inner(a) g:backprops:0; c = PartitionedCall(a) f=&cpu Tin=[float32] Tout=[float32];"+
		"g = Addons>MishGrad(c:output:0, a) T=float32; end;"+
		"func cpu(a) n:y:0"+layer+"'CPU'; n = Neg(a) T=float32; end; func gpu(a) n:y:0"+layer+"'GPU'; n = Neg(a) T=float32; end")
	input := harness.Write(t, "0", t.TempDir(), "x.json")
	result := harness.Command(t, []string{"TF_CPP_MIN_LOG_LEVEL=1"}, "run", harness.MustConvert(t, source), "--mode", "none", "--input", input)
	require.Zero(t, result.Code, result)
	require.NotContains(t, result.Stderr, "implementation_selector")
}
