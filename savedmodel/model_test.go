package savedmodel

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const fixtures = "../tests/fixtures/"

func write(t testing.TB, content string, path ...string) string {
	file := filepath.Join(path...)
	require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)))
	return file
}

func without(t *testing.T, name string) string {
	dir := t.TempDir()
	require.NoError(t, errors.Join(os.CopyFS(dir, os.DirFS(fixtures+"asset_table/model")), os.RemoveAll(filepath.Join(dir, name))))
	return dir
}

const smallGraph = `node { name: "a" op: "Call" } node { name: "b" op: "Addons>Mish" }
	library { function { signature { name: "Call" } node_def { name: "c" op: "Addons>Mish" } node_def { name: "d" op: "Tanh" } } }`

func TestOpenCountsOpsInFunctionBodies(t *testing.T) {
	model, err := Open(write(t, strings.ReplaceAll(smallGraph, "\n", "\r\n"), t.TempDir(), "frozen.pbtxt"))
	require.NoError(t, err)
	require.Equal(t, map[string]int{"Addons>Mish": 2, "Tanh": 1}, model.Ops)
	require.Empty(t, model.Dir)
}

func TestBracesInStringsAndCommentsDoNotNest(t *testing.T) {
	braces := strings.Repeat("{", 2*modelfile.MaxDepth)
	_, err := Open(write(t, "# it's "+braces+"\nnode { name: '\\'"+braces+"' op: 'NoOp' }", t.TempDir(), "frozen.pbtxt"))
	require.NoError(t, err)
}

func TestOpenChoosesAGraphByItsTags(t *testing.T) {
	var text string
	for _, tags := range []string{`"train"`, `"serve"`, `["serve", "gpu"]`} {
		text += fmt.Sprintf("meta_graphs { meta_info_def { tags: %s } graph_def { %s } unknown_to_us: 1 }\n", tags, smallGraph)
	}
	path := write(t, text, t.TempDir(), "saved_model.pbtxt")
	model, err := Open(path)
	require.NoError(t, err)
	require.Equal(t, []string{"serve"}, model.Tags)
	model, err = Open(path, "gpu", "serve")
	require.NoError(t, err)
	require.Equal(t, []string{"serve", "gpu"}, model.Tags)
	_, err = Open(path, "gpu")
	require.ErrorContains(t, err, "no graph with the tags {gpu}: give one of its tag sets, {train} or {serve} or {gpu,serve}")
}

func TestATextModelCanHoldExpandedAnyFields(t *testing.T) {
	file, err := modelfile.Parse([]byte(`meta_graphs { graph_def { `+smallGraph+` } collection_def { key: "assets" value { any_list {
		value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "words.txt" } } } } } }`), true, true)
	require.NoError(t, err)
	asset := file.Model.GetMetaGraphs()[0].GetCollectionDef()["assets"].GetAnyList().GetValue()[0]
	require.Equal(t, "type.googleapis.com/tensorflow.AssetFileDef", asset.GetTypeUrl())
	require.Equal(t, "\x12\x09words.txt", string(asset.GetValue()))
}

func TestOpenNamesTheCause(t *testing.T) {
	whole, err := os.ReadFile(fixtures + "mish/model/saved_model.pb")
	require.NoError(t, err)
	file := func(name, content string) string { return write(t, content, t.TempDir(), name) }
	folder := func(name, content string) string {
		dir := t.TempDir()
		write(t, content, dir, name)
		return dir
	}
	huge := file("saved_model.pb", "\x08\x01")
	require.NoError(t, os.Truncate(huge, modelfile.MaxBytes+1))
	nested := &tfpb.AttrValue{}
	for range modelfile.MaxDepth {
		nested = &tfpb.AttrValue{Value: &tfpb.AttrValue_Func{Func: &tfpb.NameAttrList{Attr: map[string]*tfpb.AttrValue{"a": nested}}}}
	}
	deep, err := proto.Marshal(&tfpb.GraphDef{Node: []*tfpb.NodeDef{{Op: "If", Attr: map[string]*tfpb.AttrValue{"a": nested}}}})
	require.NoError(t, err)

	for path, cause := range map[string]string{
		t.TempDir() + "/absent":                                                "no such file",
		t.TempDir():                                                            "has no saved_model.pb",
		file("model.keras", "PK\x03\x04"):                                      ".keras file",
		file("model.h5", "\x89HDF\r\n"):                                        "Keras HDF5 file",
		file("model.tflite", "\x1c\x00\x00\x00TFL3"):                           "TFLite model",
		folder("model.keras", "PK"):                                            "model.keras is in a Keras format",
		folder("export/saved_model.pb", "x"):                                   "did you mean",
		folder("saved_model.pb", ""):                                           "is empty",
		folder("saved_model.pb", string(whole[:len(whole)/2])):                 "cut short",
		folder("saved_model.pb", "version https://git-lfs.github.com/spec/v1"): "Git LFS pointer",
		folder("saved_model.pbtxt", "\ufeffmeta_graphs {}"):                    "byte-order mark",
		file("renamed.pb", string(whole)):                                      "rename it",
		without(t, "variables"):                                                "lacks the values of its variables",
		without(t, "variables/variables.data-00000-of-00001"):                  "lacks 1 of the 1 data files",
		without(t, "assets"):                                                   "lacks its asset words.txt",
		huge:                                                                   "larger than 2 GiB",
		file("deep.pb", string(deep)):                                          "deeper than the limit of 100",
		file("deep.pbtxt", "node { experimental_type { "+strings.Repeat("args { ", 1e6)): "deeper than the limit of 100",
		file("unknown.pbtxt", strings.Repeat("a { ", 1e6)):                               "deeper than the limit of 100",
	} {
		_, err := Open(path)
		require.ErrorContains(t, err, cause)
	}
}

// BenchmarkOpen reports the time per node, which stays level if scanning is linear.
// Half the nodes are in a chain of functions under jit_compile.
func BenchmarkOpen(b *testing.B) {
	for _, nodes := range []int{10_000, 100_000} {
		graph := &tfpb.GraphDef{Library: &tfpb.FunctionDefLibrary{}}
		attrs := map[string]*tfpb.AttrValue{"T": tfpb.TypeAttr(tfpb.DataType_DT_FLOAT), "_XlaMustCompile": tfpb.BoolAttr(true)}
		for i := range nodes / 2 {
			graph.Node = append(graph.Node, &tfpb.NodeDef{Name: fmt.Sprint("n", i), Op: "Addons>Gelu", Attr: attrs})
			graph.Library.Function = append(graph.Library.Function, &tfpb.FunctionDef{
				Signature: &tfpb.OpDef{Name: fmt.Sprint("f", i)},
				NodeDef:   []*tfpb.NodeDef{{Name: "call", Op: fmt.Sprint("f", i+1), Attr: attrs}},
			})
		}
		content, err := proto.Marshal(&tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{{GraphDef: graph}}})
		require.NoError(b, err)
		path := write(b, string(content), b.TempDir(), "saved_model.pb")
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				_, err := Open(path)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*nodes), "ns/node")
		})
	}
}
