package prepare

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/binding"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

const (
	serveX  = graphtest.Serve
	negated = serveX + "y = Neg(x) T=float32;"
	pyAttrs = " Tin=[float32] Tout=[float32] token='pyfunc_0';"
	jit     = "_XlaMustCompile=true"
	integer = "Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{dim{size:1}},int_val:1}};"
)

// TensorFlow itself is the judge: Prepare must accept exactly the models that then load and answer.
func TestTheVerdictIsTrueBothWays(t *testing.T) {
	call := graphtest.Call
	ifThen := func(node, function string) string {
		return "b = IsFinite(x) T=float32;" + node + " = If(b, x) Tcond=bool Tin=[float32] Tout=[float32] then_branch=&" + function +
			" else_branch=&" + function + " _lower_using_switch_merge=true;"
	}
	const (
		python  = "func f(a) p:output:0; p = PyFunc(a)" + pyAttrs + "end;"
		unknown = "func f(a) n:y:0; n = TeamAugment(a); end;"
		cudnn   = "s = " + integer + "r = CudnnRNNV3(a, a, a, a, s:output:0) T=float32;"
		layer   = " api_implements='lstm' api_preferred_device="
	)
	// A case with a cause must be refused with it, and with its code. One with this code is refused only on some runtimes.
	const depends = abi.Code("")
	cases := map[string]struct {
		model string
		code  abi.Code
		cause string
	}{
		"a Python function":            {serveX + "y = PyFunc(x)" + pyAttrs, abi.NoKernel, "calls a Python function"},
		"one in a function":            {serveX + call("y", "f", "x") + python, abi.NoKernel, "node p of function f"},
		"one that is only placed":      {negated + "p = PyFunc(x)" + pyAttrs, abi.NoKernel, "PyFunc"},
		"one in a placed branch":       {negated + ifThen("c", "f") + python, abi.NoKernel, "PyFunc"},
		"one with an unread result":    {serveX + call("y", "f", "x") + "func f(a) a; p = PyFunc(a)" + pyAttrs + "end", abi.NoKernel, "PyFunc"},
		"the same, stateless":          {model: serveX + call("y", "f", "x") + "func f(a) n:y:0; n = Neg(a) T=float32; p = PyFuncStateless(a)" + pyAttrs + "end"},
		"one behind an unused call":    {model: negated + call("c", "f", "x") + python},
		"an unknown op, never called":  {model: negated + unknown},
		"one behind an unused call, 2": {negated + call("c", "f", "x") + unknown, abi.MissingOp, "TeamAugment"},
		"an op for GPUs":               {serveX + call("y", "f", "x") + "func f(a) r:output:0;" + cudnn + "end", abi.NoKernel, "only for GPUs"},
		"a layer's unused cuDNN variant": {model: serveX + call("y", "cpu", "x") + "func cpu(a) n:y:0" + layer + "'CPU'; n = Neg(a) T=float32; end;" +
			"func gpu(a) r:output:0" + layer + "'GPU';" + cudnn + "end"},
		"a removed kernel": {serveX + "y = BoostedTreesMakeQuantileSummaries(x, x, e) num_features=1; e = Const() dtype=float32 " +
			"value={tensor{dtype:DT_FLOAT,tensor_shape{},float_val:0.5}}", depends, "lost its kernel"},
		"a removed op":                   {serveX + "y = TopK(x) T=float32 k=1", abi.InvalidNode, "TopKV2"},
		"a type with no kernel":          {serveX + "c = Cast(x) SrcT=float32 DstT=bool; y = Softplus(c) T=bool", abi.NoKernel, "T=bool"},
		"a type that ours lack":          {serveX + "c = Cast(x) SrcT=float32 DstT=bfloat16; y = Addons>Resampler(c, c) T=bfloat16", abi.NoKernel, "T=bfloat16"},
		"a missing attribute":            {serveX + "y = Neg(x)", abi.InvalidNode, "attribute T is not set"},
		"a value that is no choice":      {serveX + "y = BiasAdd(x, x) T=float32 data_format='CHW'", abi.InvalidNode, "data_format"},
		"an ignored attribute":           {model: serveX + "y = Neg(x) T=float32 newer=1"},
		"bounds in the wrong order":      {serveX + "y = Addons>Hardshrink(x) T=float32 lower=2.0 upper=1.0", abi.InvalidNode, "lower must be at most upper"},
		"an early GatherTree":            {serveX + "i = " + integer + "y = GatherTree(i, i, i) T=int32", abi.MissingOp, "3 inputs"},
		"a retired package":              {serveX + "y = SentencepieceEncodeSparse(x)", abi.MissingOp, "tf-sentencepiece, which ended"},
		"an op that TensorFlow rewrites": {model: serveX + "y = AccumulateNV2(x, x) T=float32 N=2 shape={shape{dim{size:1}}}"},
		"an op that only XLA runs": {serveX + "y = PartitionedCall(x) f=&f Tin=[float32] Tout=[float32] " + jit + "; func f(a) n:output:0 " + jit +
			"; z = Const() dtype=int32 value={tensor{dtype:DT_INT32,tensor_shape{},int_val:0}}; n = XlaRemoveDynamicDimensionSize(a, z:output:0) T=float32; end",
			depends, "only under XLA"},
		"no shape function": {harness.UnaryModel("Shapeless", "activations", ""), abi.NoShapeFunction, "Shapeless has no shape function"},
		"the same, in a branch": {model: serveX + call("y", "g", "x") + "func g(x) c:output:0; b = IsFinite(x) T=float32;" +
			"c = If(b:y:0, x) Tcond=bool Tin=[float32] Tout=[float32] then_branch=&f else_branch=&f; end;" +
			"func f(a) n:activations:0; n = Shapeless(a) T=float32; end"},
		"a pin in a function":      {model: serveX + call("y", "f", "x") + "func f(a) n:y:0; n = Neg(a) T=float32 @/device:GPU:0; end"},
		"a library's op under XLA": {model: harness.UnaryModel("TeamOp", "activations", jit)},
		"an op of ours under XLA":  {model: harness.UnaryModel("Addons>Mish", "activations", jit)},
		"a library's missing type": {serveX + "c = Cast(x) SrcT=float32 DstT=float64; y = TeamOp(c) T=float64", abi.NoKernel, "T=float64"},
	}
	harness.Fresh(t, func() {
		libraries := loader.WithLibraries(harness.OpLibrary(t, t.TempDir()+"/team.so"),
			harness.OpLibrary(t, t.TempDir()+"/shapeless.so", harness.Define("OP", "Shapeless"), "-DNO_SHAPE_FUNCTION"))
		for name, test := range cases {
			t.Run(name, func(t *testing.T) {
				model, verdict := savedmodel.Prepare(t.Context(), harness.WriteModel(t, test.model), harness.WithOurs(t), libraries)
				_, outcome := binding.CallModel(model.Dir, "y", []float32{1}, 1)
				require.Equal(t, outcome == nil, verdict == nil, "Prepare: %v\nTensorFlow: %v", verdict, outcome)
				switch {
				case test.cause == "":
					require.NoError(t, verdict)
				case test.code != depends:
					require.ErrorIs(t, verdict, test.code)
					fallthrough
				case verdict != nil:
					require.ErrorContains(t, verdict, test.cause)
				}
			})
		}
	})
}

func TestASignatureThatCannotRunIsAWarning(t *testing.T) {
	logged := harness.CaptureLog(t)
	model := harness.MustPrepare(t, harness.WriteModel(t, negated+graphtest.Call("z", "f", "x")+"signature debug(x) z;"+
		"func f(a) p:output:0; p = PyFunc(a)"+pyAttrs+"end"))
	require.Equal(t, []abi.Code{abi.NoKernel}, harness.Codes(model.Report))
	require.Equal(t, []string{"debug"}, model.Report.Warnings[0].Signatures)
	require.Contains(t, logged()[0]["msg"], "calls of debug will fail")
	require.Equal(t, float32(-1), binding.AnswerOf(t, model.Dir, float32(1)))
	_, err := binding.CallModel(model.Dir, "z", float32(1), 1)
	require.ErrorContains(t, err, "PyFunc")
}

func TestFilesThatTensorFlowWouldMisread(t *testing.T) {
	const variable = serveX + "v = VarHandleOp() dtype=float32 shape={shape{}}; y = ReadVariableOp(v) dtype=float32"
	hub := harness.WriteModel(t, variable)
	harness.Write(t, "\x08\x03", hub, "tfhub_module.pb")
	noAsset := harness.Load(t, "tf1_graph").Copy(t, t.TempDir(), "model")
	require.NoError(t, os.Remove(filepath.Join(noAsset, "assets/words.txt")))
	meta := func(graph *tfpb.MetaGraphDef) string {
		return harness.Write(t, harness.Marshal(t, graph), t.TempDir(), "model.ckpt.meta")
	}

	for path, cause := range map[string]string{
		hub:                                "hub_module: this is a module of TensorFlow 1's Hub",
		noAsset:                            "lacks its asset words.txt",
		meta(graphtest.Parse(t, variable)): "is the graph of a training checkpoint",
		meta(harness.ReadModel(t, harness.Load(t, "tf1_graph").Model).GetMetaGraphs()[0]): "is the graph of a training checkpoint",
	} {
		result := harness.Command(t, nil, "inspect", path)
		require.Equal(t, 1, result.Code, result)
		require.Contains(t, result.Stderr, cause)
	}
}
