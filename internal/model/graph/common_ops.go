package graph

import (
	"slices"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const pure, stateful = false, true

// commonOps lists the inputs and outputs of the stock ops that passes look for and add. A model's own op list
// lacks the ops that it uses only in branches and loops, and there may be no runtime to ask. "N * T" is a
// list of tensors of one type, and "T..." a list of mixed types. A test checks the table against TensorFlow.
var commonOps = []struct {
	names, inputs, outputs string
	stateful               bool
}{
	{"Abs Ceil Cos Erf Erfc Exp Floor Log Log1p Neg OnesLike Reciprocal Rsqrt Sigmoid Sign Sin Sqrt Square Tanh ZerosLike", "T", "y: T", pure},
	{"Add AddV2 Div FloorDiv FloorMod Maximum Minimum Mul Pow RealDiv SquaredDifference Sub", "T, T", "z: T", pure},
	{"AddN", "N * T", "sum: T", pure},
	{"All Any", "bool, Tidx", "output: bool", pure},
	{"ArgMax ArgMin", "T, Tidx", "output: output_type", pure},
	{"Assign", "T, T", "output_ref: T", pure},
	{"AvgPool EnsureShape Enter Exit Identity MaxPool NextIteration Snapshot Squeeze StopGradient", "T", "output: T", pure},
	{"BatchMatMul BatchMatMulV2 BiasAdd Conv2D DepthwiseConv2dNative", "T, T", "output: T", pure},
	{"BroadcastTo Max Mean Min Prod ReverseV2 Sum", "T, Tidx", "output: T", pure},
	{"Bucketize Rank", "T", "output: int32", pure},
	{"Cast", "SrcT", "y: DstT", pure},
	{"ConcatV2", "N * T, Tidx", "output: T", pure},
	{"Const Placeholder", "", "output: dtype", pure},
	{"Cumsum", "T, Tidx", "out: T", pure},
	{"Einsum Pack", "N * T", "output: T", pure},
	{"Elu LeakyRelu Relu Relu6 Selu Softplus", "T", "activations: T", pure},
	{"Equal Greater GreaterEqual Less LessEqual NotEqual", "T, T", "z: bool", pure},
	{"ExpandDims", "T, Tdim", "output: T", pure},
	{"Fill", "index_type, T", "output: T", pure},
	{"FusedBatchNorm", "T, T, T, T, T", "y: T, batch_mean: T, batch_variance: T, reserve_space_1: T, reserve_space_2: T", pure},
	{"FusedBatchNormV2", "T, U, U, U, U", "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U", pure},
	{"FusedBatchNormV3", "T, U, U, U, U", "y: T, batch_mean: U, batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U", pure},
	{"GatherNd", "Tparams, Tindices", "output: Tparams", pure},
	{"GatherV2", "Tparams, Tindices, Taxis", "output: Tparams", pure},
	{"IdentityN StatelessWhile", "T...", "output: T...", pure},
	{"LogSoftmax", "T", "logsoftmax: T", pure},
	{"LogicalAnd LogicalOr", "bool, bool", "z: bool", pure},
	{"LogicalNot", "bool", "y: bool", pure},
	{"LoopCond", "bool", "output: bool", pure},
	{"MatMul", "T, T", "product: T", pure},
	{"MatrixBandPart", "T, Tindex, Tindex", "band: T", pure},
	{"Merge", "N * T", "output: T, value_index: int32", pure},
	{"NoOp", "", "", pure},
	{"Pad", "T, Tpaddings", "output: T", pure},
	{"PadV2", "T, Tpaddings, T", "output: T", pure},
	{"PartitionedCall", "Tin...", "output: Tout...", pure},
	{"PlaceholderWithDefault", "dtype", "output: dtype", pure},
	{"Range", "Tidx, Tidx, Tidx", "output: Tidx", pure},
	{"Reshape", "T, Tshape", "output: T", pure},
	{"Select SelectV2", "bool, T, T", "output: T", pure},
	{"Shape Size", "T", "output: out_type", pure},
	{"Slice", "T, Index, Index", "output: T", pure},
	{"Softmax", "T", "softmax: T", pure},
	{"Split", "int32, T", "output: num_split * T", pure},
	{"SplitV", "T, Tlen, int32", "output: num_split * T", pure},
	{"StatelessCase", "int32, Tin...", "output: Tout...", pure},
	{"StatelessIf", "Tcond, Tin...", "output: Tout...", pure},
	{"StridedSlice", "T, Index, Index, Index", "output: T", pure},
	{"Switch", "T, bool", "output_false: T, output_true: T", pure},
	{"TensorListFromTensor", "element_dtype, shape_type", "output_handle: variant", pure},
	{"TensorListReserve", "shape_type, int32", "handle: variant", pure},
	{"TensorListSetItem", "variant, int32, element_dtype", "output_handle: variant", pure},
	{"TensorListStack", "variant, int32", "tensor: element_dtype", pure},
	{"Tile", "T, Tmultiples", "output: T", pure},
	{"Transpose", "T, Tperm", "y: T", pure},
	{"Unpack", "T", "output: num * T", pure},
	{"Where", "T", "index: int64", pure},
	{"Assert", "bool, T...", "", stateful},
	{"AssignAddVariableOp AssignSubVariableOp AssignVariableOp", "resource, dtype", "", stateful},
	{"Case", "int32, Tin...", "output: Tout...", stateful},
	{"CheckNumerics", "T", "output: T", stateful},
	{"If", "Tcond, Tin...", "output: Tout...", stateful},
	{"ReadVariableOp", "resource", "value: dtype", stateful},
	{"ResourceGather", "resource, Tindices", "output: dtype", stateful},
	{"RestoreV2", "string, string, string", "tensors: dtypes...", stateful},
	{"StatefulPartitionedCall", "Tin...", "output: Tout...", stateful},
	{"VarHandleOp", "", "resource: resource", stateful},
	{"VariableV2", "", "ref: dtype", stateful},
	{"While", "T...", "output: T...", stateful},
}

var commonDefs = sync.OnceValue(func() map[string]*tfpb.OpDef {
	defs := map[string]*tfpb.OpDef{}
	for _, row := range commonOps {
		inputs, outputs := parseArgs(row.inputs), parseArgs(row.outputs)
		for name := range strings.FieldsSeq(row.names) {
			defs[name] = &tfpb.OpDef{Name: name, InputArg: inputs, OutputArg: outputs, IsStateful: row.stateful, Attr: indexDefaults(slices.Concat(inputs, outputs))}
		}
	}
	return defs
})

// indexDefaults defines the index type attributes that args use. They default to int32, and saving strips defaults.
func indexDefaults(args []*tfpb.OpDef_ArgDef) (attrs []*tfpb.OpDef_AttrDef) {
	for _, name := range []string{"Tdim", "Tidx", "Tmultiples", "Tpaddings", "Tperm", "Tshape", "index_type", "out_type"} {
		if slices.ContainsFunc(args, func(arg *tfpb.OpDef_ArgDef) bool { return arg.GetTypeAttr() == name }) {
			attrs = append(attrs, &tfpb.OpDef_AttrDef{Name: name, Type: "type", DefaultValue: tfpb.TypeAttr(tfpb.DataType_DT_INT32)})
		}
	}
	return attrs
}

func parseArgs(text string) (args []*tfpb.OpDef_ArgDef) {
	if text == "" {
		return nil
	}
	for spec := range strings.SplitSeq(text, ", ") {
		arg := &tfpb.OpDef_ArgDef{}
		if name, rest, ok := strings.Cut(spec, ": "); ok {
			arg.Name, spec = name, rest
		}
		if count, rest, ok := strings.Cut(spec, " * "); ok {
			arg.NumberAttr, spec = count, rest
		}
		if attr, isList := strings.CutSuffix(spec, "..."); isList {
			arg.TypeListAttr = attr
		} else if dtype, isType := tfpb.DataType_value["DT_"+strings.ToUpper(spec)]; isType {
			arg.Type = tfpb.DataType(dtype)
		} else {
			arg.TypeAttr = spec
		}
		args = append(args, arg)
	}
	return args
}
