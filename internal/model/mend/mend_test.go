package mend

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const fixtures = "../../../tests/fixtures"

func readFixture(t testing.TB, name string) *tfpb.MetaGraphDef {
	data, err := os.ReadFile(filepath.Join(fixtures, name, "model/saved_model.pb"))
	require.NoError(t, err)
	model := &tfpb.SavedModel{}
	require.NoError(t, proto.Unmarshal(data, model))
	return model.GetMetaGraphs()[0]
}

// apply mends a model, and checks the properties that every result of Apply must have.
func apply(t *testing.T, meta *tfpb.MetaGraphDef) []Change {
	original, twin, g := proto.CloneOf(meta), proto.CloneOf(meta), graph.New(meta)
	faults := g.Verify()
	changes := Apply(g)
	require.Equal(t, len(changes) == 0, proto.Equal(original, meta), "it reports a change if and only if it makes one")
	require.Equal(t, changes, Apply(graph.New(twin)))
	require.Empty(t, Apply(graph.New(twin)))
	require.True(t, proto.Equal(meta, twin), "it is deterministic and idempotent")
	require.Len(t, graph.New(meta).Verify(), len(faults))
	return changes
}

func TestOnlyWhatCannotRunIsMended(t *testing.T) {
	want := map[string]string{
		"keras3":         "bound the signatures to the restored variables: sequential/dense/kernel, ",
		"no_signature":   "the saved functions: serving_default, serving_default_1, rescale, tokenizer.count, tokenizer.tokenize",
		"tf1_no_main_op": "had loading initialise hash_table",
	}
	files, _ := filepath.Glob(fixtures + "/*/model/saved_model.pb")
	require.Greater(t, len(files), len(want))
	for _, file := range files {
		name := filepath.Base(filepath.Dir(filepath.Dir(file)))
		t.Run(name, func(t *testing.T) {
			meta := readFixture(t, name)
			unset, changes := state.Unset(graph.New(meta)), apply(t, meta)
			require.Empty(t, state.Unset(graph.New(meta)))
			if want[name] == "" {
				require.Empty(t, changes)
				require.Empty(t, unset)
				return
			}
			require.Len(t, changes, 1)
			require.Contains(t, changes[0].What, want[name])
			require.Equal(t, name != "no_signature", len(unset) > 0)
		})
	}
}

func TestAFunctionThatCannotBeBoundIsLeftOut(t *testing.T) {
	// eachNode returns an edit of the nodes of one op.
	eachNode := func(op string, edit func(*graph.Node)) func(*graph.Graph) {
		return func(g *graph.Graph) {
			for n := range g.Nodes() {
				if n.Op() == op {
					edit(n)
				}
			}
		}
	}
	const count, tokenize = "tokenizer.count", "tokenizer.tokenize"
	ofScale := []string{"rescale", "serving_default", "serving_default_1"}
	for name, test := range map[string]struct {
		edit func(*graph.Graph)
		want []string
	}{
		"nothing is restored": {func(g *graph.Graph) { g.Meta.SaverDef = nil }, []string{count, tokenize}},
		"it calls Python":     {eachNode("StringSplitV2", func(n *graph.Node) { n.Reset("EagerPyFunc", nil, n.Inputs()...) }), append(ofScale, count)},
		"it calls itself": {eachNode("StringSplitV2", func(n *graph.Node) {
			n.SetAttr("f", tfpb.FuncAttr(n.Body().Name()))
		}), append(ofScale, count)},
		"its table is not the one that is set up": {func(g *graph.Graph) {
			eachNode("HashTableV2", func(n *graph.Node) { n.SetAttr("shared_name", nil) })(g)
			state.InitOp(g).SetControls(state.InitOp(g).Controls()[1:]...)
		}, append(ofScale, count)},
		"nothing is left": {func(g *graph.Graph) {
			for _, trace := range g.Meta.GetObjectGraphDef().GetConcreteFunctions() {
				trace.BoundInputs = append(trace.BoundInputs, 1<<20)
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := graph.New(readFixture(t, "no_signature"))
			test.edit(g)
			g.Commit()
			changes := apply(t, g.Meta)
			require.Equal(t, test.want, append([]string(nil), state.Signatures(g)...))
			for _, change := range changes {
				require.Contains(t, change.What, "only Python can call")
			}
		})
	}
}

func TestInitialisers(t *testing.T) {
	const (
		table = graphtest.Serve + `c = Const(); t = HashTableV2(); y = LookupTableFindV2(t, x, c)
			collection_def { key: "table_initializer" value { node_list { value: "fill" } } };`
		fill     = "fill = LookupTableImportV2(t, c, c);"
		fromFile = "fill = InitializeTableFromTextFileV2(t, c);"
		other    = "z = Neg(x); signature other(x) z;"
		initOp   = `collection_def { key: "legacy_init_op" value { node_list { value: "init" } } };`
	)
	for name, test := range map[string]struct {
		model string
		want  []string
	}{
		"no init op":                   {table + fill, []string{"fill"}},
		"an init op without it":        {table + fill + initOp + "init = NoOp()", []string{"fill", "init"}},
		"a file that every call needs": {table + fromFile, []string{"fill"}},
		"an asset":                     {table + fromFile + other + `asset_file_def { tensor_info { name: "c:0" } }`, []string{"fill"}},
		"a local variable": {graphtest.Serve + `c = Const(); v = VariableV2(); set = Assign(v, c); y = Neg(v)
			collection_def { key: "local_variables" value { bytes_list { value: "\n\003v:0\022\003set" } } }`, []string{"set"}},

		"run by the init op":        {table + fill + initOp + "init = NoOp(^fill)", nil},
		"run by a signature":        {table + fill + "z = Neg(x, ^fill); signature initialize(x) z", nil},
		"needed by no signature":    {table + fill + other + "signature serving_default(x) z", nil},
		"it needs an input":         {table + "fill = LookupTableImportV2(t, x, c)", nil},
		"it reads what is not set":  {table + "v = VariableV2(); fill = LookupTableImportV2(t, v, c)", nil},
		"a file that may be absent": {table + fromFile + other, nil},
	} {
		t.Run(name, func(t *testing.T) {
			meta := graphtest.Parse(t, test.model)
			if changes := apply(t, meta); test.want == nil {
				require.Empty(t, changes)
				return
			}
			var runs []string
			for _, n := range state.InitOp(graph.New(meta)).Controls() {
				runs = append(runs, n.Name())
			}
			require.Equal(t, test.want, runs)
		})
	}
}

func TestOwnerOf(t *testing.T) {
	o := &objects{SavedObjectGraph: &tfpb.SavedObjectGraph{}}
	require.NoError(t, prototext.Unmarshal([]byte(`
		nodes { children { node_id: 1 local_name: "a.S/b" } children { node_id: 2 local_name: "adam" } children { node_id: 7 local_name: "far" } }
		nodes {}
		nodes { slot_variables { original_variable_node_id: 1 slot_name: "m" slot_variable_node_id: 3 } }
		nodes {}`), o.SavedObjectGraph))
	got := map[string]int32{}
	want := map[string]int32{"": 0, "a..S.Sb": 1, "a..S.Sb/.OPTIMIZER_SLOT/adam/m": 3, "adam/.OPTIMIZER_SLOT/adam/m": none, "far": none, "adam/m": none}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		got[path] = o.ownerOf(path + "/.ATTRIBUTES/VARIABLE_VALUE")
	}
	require.Equal(t, want, got)
}

func TestDefaults(t *testing.T) {
	const pair = `list_value { values { int64_value: 1 } values { int64_value: 2 } }`
	for _, test := range []struct {
		value, input string
		fits         bool
	}{
		{`int64_value: 2`, `dtype: DT_FLOAT`, true},
		{`int64_value: -128`, `dtype: DT_INT8`, true},
		{`string_value: "a"`, `dtype: DT_STRING`, true},
		{pair, `dtype: DT_INT32 tensor_shape { dim { size: -1 } }`, true},
		{`tensor_value { dtype: DT_COMPLEX64 }`, `dtype: DT_COMPLEX64`, true},
		{`none_value {}`, `dtype: DT_FLOAT`, false},
		{`int64_value: 128`, `dtype: DT_INT8`, false},
		{`int64_value: -1`, `dtype: DT_UINT64`, false},
		{`float64_value: 0.5`, `dtype: DT_INT32`, false},
		{`bool_value: true`, `dtype: DT_STRING`, false},
		{pair, `dtype: DT_INT32`, false},
		{`list_value { values {` + pair + `} values { int64_value: 3 } }`, `dtype: DT_INT32 tensor_shape { unknown_rank: true }`, false},
		{`tensor_value { dtype: DT_DOUBLE }`, `dtype: DT_FLOAT`, false},
	} {
		value, input := &tfpb.StructuredValue{}, &tfpb.TensorInfo{}
		require.NoError(t, prototext.Unmarshal([]byte(test.value), value))
		require.NoError(t, prototext.Unmarshal([]byte(test.input), input))
		require.Equal(t, test.fits, defaultOf(value, input) != nil, test)
	}
}

// BenchmarkEveryStart measures the work that every load does on a model that needs no mending, starting with linking its edges.
func BenchmarkEveryStart(b *testing.B) {
	meta := readFixture(b, "fusion")
	for b.Loop() {
		g := graph.New(meta)
		Apply(g)
		state.Unset(g)
		state.Restores(g)
	}
}
