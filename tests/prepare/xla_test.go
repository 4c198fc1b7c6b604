package prepare

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// hasXLA reports whether the runtime can compile anything. The tested 2.8 cannot.
func hasXLA() bool { return !strings.HasPrefix(tf.Version(), "2.8.") }

// compiledCall returns a call, and the function under jit_compile that it calls, whose argument is a.
func compiledCall(node, function, input, result, body string) string {
	return fmt.Sprintf("%s = StatefulPartitionedCall(%s) f=&%s Tin=[float32] Tout=[float32] %s; func %[3]s(a) %[5]s %[4]s; %[6]s; end;",
		node, input, function, jit, result, body)
}

func editModel(t *testing.T, dir string, edit func(*tfpb.GraphDef)) string {
	model := harness.ReadModel(t, dir)
	edit(model.GetMetaGraphs()[0].GetGraphDef())
	return filepath.Dir(harness.Write(t, harness.Marshal(t, model), dir, modelfile.BinaryName))
}

// TensorFlow itself is the judge: exactly the models that fail as they are get a rewrite, and then they answer.
func TestJITCompileGoesOnlyWhereXLAFails(t *testing.T) {
	const (
		text     = "c = Const() dtype=string value={tensor{dtype:DT_STRING,tensor_shape{},string_val:'2'}};"
		viaText  = "s = AsString(a) T=float32; n = StringToNumber(s:output:0) out_type=float32"
		zero     = "z = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{},int_val:0}};"
		onlyXLA  = zero + "n = XlaRemoveDynamicDimensionSize(a, z:output:0) T=float32"
		recorded = "meta_info_def { stripped_op_list { op { name: 'StringToNumber' output_arg { name: 'output' type_attr: 'out_type' } } } };"
	)
	alone := func(result, body string) string { return serveX + compiledCall("y", "f", "x", result, body) }
	textArgument := editModel(t, harness.WriteModel(t, serveX+"s = AsString(x) T=float32;"+
		"y = StatefulPartitionedCall(x, s) f=&f Tin=[float32,string] Tout=[float32] "+jit+"; func f(a, unused) a "+jit+"; end"),
		func(graph *tfpb.GraphDef) {
			graph.GetLibrary().GetFunction()[0].GetSignature().GetInputArg()[1].Type = tfpb.DataType_DT_STRING
		})
	cases := map[string]struct {
		dir string
		// cause is in the reason for the rewrite, if there is one.
		cause    string
		needsXLA bool
	}{
		"arithmetic":  {dir: harness.WriteModel(t, alone("n:y:0", "n = Abs(a) T=float32"))},
		"string ops":  {dir: harness.WriteModel(t, alone("n:output:0", viaText)), cause: "AsString, StringToNumber"},
		"in a callee": {dir: harness.WriteModel(t, alone("c:result0:0", "c = g(a)")+"func g(a) n:output:0;"+viaText+"; end"), cause: "AsString"},
		"a sparse op": {dir: harness.WriteModel(t, alone("n:output:0", "i = "+strings.Replace(integer, "int_val:1", "int_val:0", 1)+
			"n = SparseSegmentSqrtN(a, i:output:0, i:output:0) T=float32")), cause: "SparseSegmentSqrtN"},
		"another type of an op that XLA has": {dir: harness.WriteModel(t, alone("n:output:0", text+"b = IsFinite(a) T=float32;"+
			"s = SelectV2(b:y:0, c:output:0, c:output:0) T=string; e = Equal(s:output:0, c:output:0) T=string; n = SelectV2(e:z:0, a, a) T=float32")),
			cause: "Equal, SelectV2"},
		"an op that later releases compile": {dir: harness.WriteModel(t, alone("n:z:0", "d = Diag(a) T=float32;"+
			"m = MatrixDeterminant(d:output:0) T=float32; n = Minimum(a, m:output:0) T=float32")), cause: "MatrixDeterminant"},
		"a string argument": {dir: textArgument, cause: "of type string"},
		"an assertion": {dir: harness.WriteModel(t, alone("n:y:0", text+zero+"b = IsFinite(a) T=float32; all = All(b:y:0, z:output:0);"+
			"check = Assert(all:output:0, c:output:0, a) T=[string,float32]; n = Abs(a, ^check) T=float32"))},
		"dead nodes": {dir: harness.WriteModel(t, alone("r:y:0", viaText+"; r = Abs(a) T=float32"))},
		"string ops on constants": {dir: harness.WriteModel(t, recorded+alone("m:z:0",
			text+"n = StringToNumber(c:output:0) out_type=float32; m = Minimum(a, n:output:0) T=float32"))},
		"beside a function that needs XLA": {dir: harness.WriteModel(t, serveX+compiledCall("first", "g", "x", "n:output:0", onlyXLA)+
			compiledCall("y", "f", "first", "n:output:0", viaText)), cause: "AsString", needsXLA: true},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			model, err := savedmodel.Prepare(t.Context(), test.dir, harness.WithOurs(t))
			if test.needsXLA && !hasXLA() {
				require.ErrorIs(t, err, abi.NoKernel)
				return
			}
			require.NoError(t, err)
			require.Equal(t, []float32{1}, binding.AnswerOf(t, model.Dir, []float32{1}))
			_, asItIs := binding.CallModel(test.dir, "y", []float32{1}, 1)
			rewrites := model.Report.Rewrites
			if hasXLA() {
				require.Equal(t, asItIs != nil, len(rewrites) > 0, "TensorFlow: %v\nrewrites: %v", asItIs, rewrites)
			}
			if hasXLA() && asItIs != nil {
				require.NotEmpty(t, test.cause)
				require.Contains(t, rewrites[0].Reason, test.cause)
			}

			converted, err := savedmodel.Convert(t.Context(), test.dir, t.TempDir()+"/converted")
			require.NoError(t, err)
			require.Equal(t, []float32{1}, binding.AnswerOf(t, converted.Dir, []float32{1}))
		})
	}
}

func TestBucketizeRunsOnEveryRuntime(t *testing.T) {
	const boundaries = "b = Const() dtype=float32 value={tensor{dtype:DT_FLOAT,tensor_shape{dim{size:3}},float_val:[0,1,2]}};"
	x, want := []float32{-1, 0, 0.5, 1, 9}, []float32{0, 0, 1, 1, 2}
	inFunction := boundaries + "i = BoostedTreesBucketize(a, b:output:0) num_features=1; n = Cast(i:buckets:0) SrcT=int32 DstT=float32"
	dir := harness.WriteModel(t, serveX+boundaries+"i = BoostedTreesBucketize(x, b) num_features=1; y = Cast(i) SrcT=int32 DstT=float32")
	model := harness.MustPrepare(t, dir)
	require.Equal(t, want, binding.AnswerOf(t, model.Dir, x))
	_, asItIs := binding.CallModel(dir, "y", x, 1)
	require.Equal(t, asItIs != nil, len(model.Report.Rewrites) > 0)
	_, isCustom := model.Report.Op("BoostedTreesBucketize")
	require.False(t, isCustom)

	converted, err := savedmodel.Convert(t.Context(), dir, t.TempDir()+"/converted")
	require.NoError(t, err)
	require.Equal(t, map[string]int{"BoostedTreesBucketize": 1}, converted.Replaced)
	require.Equal(t, want, binding.AnswerOf(t, converted.Dir, x))

	compiled := harness.MustPrepare(t, harness.WriteModel(t, serveX+compiledCall("y", "f", "x", "n:y:0", inFunction)))
	require.Equal(t, want, binding.AnswerOf(t, compiled.Dir, x))
	require.Len(t, compiled.Report.Rewrites, 1)
}

// moduleModel writes a model whose node y is one that JAX exported, with another version unless that is 0.
func moduleModel(t *testing.T, name string, version int64) string {
	node := &tfpb.NodeDef{}
	require.NoError(t, proto.Unmarshal(harness.Read(t, harness.Root(t, "internal/tf/xlamodule/testdata", name+".pb")), node))
	if version != 0 {
		node.Attr["version"] = tfpb.IntAttr(version)
	}
	if version == 3 { // which came before the versioned ops
		node.Attr["module"] = tfpb.StringAttr("func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> { return %x : tensor<2x2xf32> }")
	}
	return editModel(t, harness.WriteModel(t, serveX), func(graph *tfpb.GraphDef) { graph.Node = append(graph.Node, node) })
}

var matrix = [][]float32{{2, 1}, {1, 2}}

// TensorFlow itself is the judge: Prepare must accept exactly the modules that then answer.
func TestTheVerdictOnAModuleIsTrueBothWays(t *testing.T) {
	const tooNew = "needs a newer TF"
	cases := []struct {
		name    string
		version int64
		// cause is in the refusal. Only a module that is too new for some runtimes may run.
		cause string
	}{
		{"old", 0, tooNew}, {"old", 5, tooNew}, {"old", 9, tooNew}, {"old", 10, tooNew},
		{"old", 11, "needs a TensorFlow later than"},
		{"old", 3, "TensorFlow 2.13"},
		{"old_cuda", 0, "only for CUDA"},
		{"old_cuda_unchecked", 0, tooNew},
		{"old_lapack", 0, "does not have: lapack_spotrf"},
		{"old_lapack_elsewhere", 0, tooNew},
		{"old_xla_calls", 0, tooNew},
		{"new", 0, tooNew}, {"new", 9, tooNew},
		{"new_erf", 0, "needs TensorFlow 2.22 or later"},
		{"new_own_kernel", 0, "does not have: team_norm"},
		{"new_tpu_calls", 0, tooNew},
		{"new_both_lapack", 0, "does not have: lapack_spotrf_ffi"},
		{"new_both_lapack_elsewhere", 0, tooNew},
	}
	for _, test := range cases {
		t.Run(fmt.Sprint(test.name, "/", test.version), func(t *testing.T) {
			dir := moduleModel(t, test.name, test.version)
			_, verdict := savedmodel.Prepare(t.Context(), dir, harness.WithOurs(t))
			_, outcome := binding.CallModel(dir, "y", matrix, 1)
			require.Equal(t, outcome == nil, verdict == nil, "Prepare: %v\nTensorFlow: %v", verdict, outcome)
			if verdict != nil {
				require.ErrorContains(t, verdict, test.cause)
			}
		})
	}
}

func TestAFlagSwitchesThePlatformCheckOff(t *testing.T) {
	harness.Fresh(t, func() {
		dir := moduleModel(t, "old_cuda", 0)
		_, verdict := savedmodel.Prepare(t.Context(), dir, harness.WithOurs(t))
		_, outcome := binding.CallModel(dir, "y", matrix, 1)
		require.Equal(t, outcome == nil, verdict == nil, "Prepare: %v\nTensorFlow: %v", verdict, outcome)
		if verdict != nil {
			require.ErrorIs(t, verdict, abi.NeedsNewerRuntime)
		}
	}, func() string {
		if version, _ := abi.ParseVersion(tf.Version()); version.Minor < 14 {
			return "TF_XLA_FLAGS=/dev/null" // the flag itself would abort it
		}
		return "TF_XLA_FLAGS=--tf_xla_call_module_disabled_checks=platform"
	})
}
